/* The tracker's part for code: it follows mappings, and finishes stacks with their help. */
#include "record/moved_code.h"
#include "record/procfs.h"
#include "record/tracker_state.h"

/* A sink. Files are opened at once, while the process that can lead us to them may still live. */
int tracker_take_mapping(void *context, const struct event *given, struct cb_error *err)
{
	struct tracker *tracker = context;
	struct binaries *binaries = &tracker->unwinder->binaries;
	struct member *member = map_get(&tracker->members, given->pid);
	struct event event = *given;

	if (!member)
		return processes_apply(&tracker->processes, &event, err);
	if (tracker->is_live)
		moved_code_recognise_copy(binaries, processes_find(&tracker->processes, event.pid),
					  &event.mmap);
	TRY(binaries_open(binaries, &event, err));
	if (tracker->programs->options->sampled)
		replaced_code_follow(&member->replaced, &tracker->processes, &event,
				     tracker->programs->shared);
	TRY(processes_apply(&tracker->processes, &event, err));
	if (tracker->is_live)
		TRY(runtimes_take_event(tracker->runtimes, &event, err));

	struct queued_event *queued = queue_add_event(tracker->queue, &event);

	if (!queued)
		return error_no_memory(err);
	if (tracker->is_live && !member->has_jit && module_id_is_anonymous(&event.mmap.module)) {
		member->has_jit = true;
		queued->event.mmap.perf_map_home = perf_map_home_create(
			binaries->locator, event.pid, event.time_ns, member->owner);
	}
	return 0;
}

int tracker_read_mappings(struct tracker *tracker, uint32_t pid, uint32_t tid, uint64_t time_ns,
			  struct cb_error *err)
{
	if (!tracker->is_live)
		return 0;
	return procfs_read_mappings(pid, tid, time_ns,
				    &(struct sink){ tracker_take_mapping, tracker }, err);
}

int tracker_pass_on(struct tracker *tracker, const struct member_thread *thread,
		    const struct record_header *record, uint32_t size, uint64_t time_ns,
		    struct cb_error *err)
{
	struct record_header *copy = queue_add(tracker->queue, size, false);

	if (!copy)
		return error_no_memory(err);
	memcpy(copy, record, size);
	copy->time_ns = time_ns;
	copy->tid = thread ? thread->tid : 0;
	return 0;
}

int tracker_take_stack(struct tracker *tracker, const struct member_thread *thread,
		       const struct stack_record *stack, uint32_t size, uint64_t time_ns,
		       struct cb_error *err)
{
	struct member *member = map_get(&tracker->members, thread->pid);
	const struct runtime_frame *runtime_frames = runtime_frames_of(stack, size);
	union finished_stack finished;

	if (member->is_stale) {
		member->is_stale = false;
		TRY(tracker_read_mappings(tracker, thread->pid, thread->tid, time_ns, err));
	}
	if (stack->result == WALKED_MEMORY)
		return teacher_keep_memory(&tracker->teacher, stack, err);
	if (stack->result == WALKED_TO_MISS) {
		TRY(teacher_finish(&tracker->teacher,
				   processes_find(&tracker->processes, thread->pid),
				   runtimes_guide(tracker->runtimes, stack, runtime_frames), stack,
				   &finished, err));
		stack = &finished.record;
	}
	stack = replaced_code_cut(&member->replaced, stack, &finished);
	TRY(runtimes_merge(tracker->runtimes, processes_find(&tracker->processes, thread->pid),
			   &stack, runtime_frames, time_ns, err));
	size = sizeof(*stack) + stack->frame_count * sizeof(*stack->frames);
	return tracker_pass_on(tracker, thread, &stack->header, size, time_ns, err);
}

int tracker_take_move(struct tracker *tracker, const struct member_thread *thread,
		      const struct move_record *move, uint64_t time_ns, struct cb_error *err)
{
	if (!move->to)
		return tracker_read_mappings(tracker, thread->pid, thread->tid, time_ns, err);
	return moved_code_follow(processes_find(&tracker->processes, thread->pid), move, time_ns,
				 &(struct sink){ tracker_take_mapping, tracker }, err);
}
