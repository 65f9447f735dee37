#include "record/replaced_code.h"

#include "base/clock.h"

#define IN_FLIGHT_NS NS_PER_MS /* for a walk that began before the kernel was told */

/* JIT code is walked by its frame pointers, whatever was there before. */
static bool is_walked_alike(const struct mapping *old, const struct module *module,
			    const struct mmap_event *mmap)
{
	if (old->module->is_anonymous && module && module->is_anonymous)
		return true;
	return old->module == module &&
	       old->start - old->file_offset == mmap->start - mmap->file_offset;
}

void replaced_code_follow(struct replaced_code *replaced, struct processes *table,
			  const struct event *event, struct shared *shared)
{
	const struct process *process = processes_find(table, event->pid);
	uint64_t start = event->mmap.start, end = start + event->mmap.size;
	const struct mapping *old =
		process ? mappings_overlap(process->mappings, start, end) : NULL;

	if (!old ||
	    is_walked_alike(old, processes_module(table, &event->mmap.module), &event->mmap))
		return;
	if (event->time_ns <= replaced->until_ns) {
		start = min_u64(start, replaced->start);
		end = max_u64(end, replaced->end);
	}
	__atomic_add_fetch(&shared->code_epoch, 1, __ATOMIC_SEQ_CST);
	*replaced = (struct replaced_code){ start, end, monotonic_ns() + IN_FLIGHT_NS };
}

const struct stack_record *replaced_code_cut(const struct replaced_code *replaced,
					     const struct stack_record *stack,
					     union finished_stack *room)
{
	for (uint32_t i = 0; stack->header.time_ns <= replaced->until_ns && i < stack->frame_count;
	     i++) {
		if (stack->frames[i] < replaced->start || stack->frames[i] > replaced->end)
			continue;
		memmove(room, stack, sizeof(*stack) + (i + 1) * sizeof(*stack->frames));
		room->record.frame_count = i + 1;
		room->record.result = WALKED_PART;
		return &room->record;
	}
	return stack;
}
