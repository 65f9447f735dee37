#include "formats/optick/reader.h"

#include "base/numbers.h"
#include "base/scoped.h"
#include "formats/optick/chains.h"
#include "model/spans.h"

/* Windows' wait reasons WrDispatchInt, WrQuantumEnd, WrPreempted and WrYieldExecution. */
#define WINDOWS_FIRST_PREEMPTION 30
#define WINDOWS_LAST_PREEMPTION 33

/* Of two steps at one time, the earlier kind comes first. */
enum step_kind {
	STEP_SWITCH,
	STEP_SCOPE_END,
	STEP_SCOPE_BEGIN,
	STEP_CALL, /* an even index is an entry, an odd one its exit */
	STEP_SAMPLE,
	STEP_THREAD_END,
};

/* The capture has a list for each kind of thing; the stream needs them in one order. */
struct step {
	uint64_t time_ns;
	uint32_t thread;
	uint32_t kind : 3;
	uint32_t index : 29; /* for switches, as for calls: out, then in */
};

struct thread_replay {
	struct span_stack spans;
	struct cursor number_tags;
	struct cursor text_tags;
	size_t next_stack;
	size_t next_switch_stack;
	const struct optick_call *call; /* the one whose exit is due */
	int64_t ret;
	bool is_live;
	uint64_t last_ns;
	uint64_t off_since_ns;
};

struct replay {
	const struct optick_capture *capture;
	const struct sink *sink;
	bool is_ours;
	struct optick_chains chains;
	struct thread_replay *threads;
	VEC(struct step) steps;
	VEC(char) details;
};

static void cleanup_replay(struct replay *replay)
{
	for (size_t i = 0; replay->threads && i < replay->capture->threads.count; i++)
		vec_deinit(&replay->threads[i].spans.open);
	free(replay->threads);
	intern_deinit(&replay->chains.frames);
	vec_deinit(&replay->steps);
	vec_deinit(&replay->details);
}

static enum abi to_abi(uint64_t number)
{
	return number < ABI_COUNT ? number : ABI_UNKNOWN;
}

struct stream_info optick_info(const struct optick_capture *capture)
{
	const char *scope = optick_fact(capture, OPTICK_KEY_SCOPE);

	return (struct stream_info){
		.abi = to_abi(strtoul(optick_fact(capture, OPTICK_KEY_ABI), NULL, 10)),
		.scope = *scope ? scope
			 : capture->is_brofiler
				 ? "Brofiler capture (calls have no durations or results)"
				 : "Optick capture",
		.filter = optick_fact(capture, OPTICK_KEY_FILTER),
		.sample_hz = capture->sample_hz,
		.has_switches = (capture->mode & OPTICK_MODE_SWITCHES) && capture->switches.count,
	};
}

static bool add_step(struct replay *replay, uint64_t time_ns, const struct optick_thread *thread,
		     enum step_kind kind, size_t index)
{
	uint32_t thread_index = thread - replay->capture->threads.items;
	uint64_t *last_ns = &replay->threads[thread_index].last_ns;

	*last_ns = max_u64(*last_ns, time_ns);
	return vec_push(&replay->steps, (struct step){ time_ns, thread_index, kind, index });
}

/* A scope that outlasts the one around it is cut to fit. Those of syscalls are not spans. */
static bool add_scope_steps(struct replay *replay, const struct optick_thread *thread)
{
	scoped(vec) VEC(uint64_t) ends = {};

	vec_for_each(scope, &thread->scopes) {
		const struct optick_call *call = optick_call_starting(thread, scope->start_ns);
		uint64_t end_ns = scope->end_ns;

		if (end_ns == scope->start_ns ||
		    (call && call->entry.description == scope->description))
			continue;
		while (ends.count && ends.items[ends.count - 1] <= scope->start_ns)
			ends.count--;
		if (ends.count)
			end_ns = min_u64(end_ns, ends.items[ends.count - 1]);
		if (!vec_push(&ends, end_ns) ||
		    !add_step(replay, end_ns, thread, STEP_SCOPE_END, 0) ||
		    !add_step(replay, scope->start_ns, thread, STEP_SCOPE_BEGIN,
			      scope - thread->scopes.items))
			return false;
	}
	return true;
}

static bool add_thread_steps(struct replay *replay, const struct optick_thread *thread)
{
	for (size_t i = 0; i < thread->calls.count; i++) {
		const struct optick_entry *entry = &thread->calls.items[i].entry;

		if (!add_step(replay, entry->start_ns, thread, STEP_CALL, 2 * i) ||
		    !add_step(replay, entry->end_ns, thread, STEP_CALL, 2 * i + 1))
			return false;
	}
	for (size_t i = 0; i < thread->stacks.list.count; i++) {
		uint64_t time_ns = thread->stacks.list.items[i].time_ns;

		if (!optick_call_starting(thread, time_ns) &&
		    !add_step(replay, time_ns, thread, STEP_SAMPLE, i))
			return false;
	}
	return add_scope_steps(replay, thread);
}

/* After the other steps: a thread ends no sooner than its last one. */
static bool add_switch_steps(struct replay *replay)
{
	const struct optick_capture *capture = replay->capture;

	for (size_t i = 0; i < 2 * capture->switches.count; i++) {
		const struct optick_switch *change = &capture->switches.items[i / 2];
		uint64_t tid = i % 2 ? change->new_tid : change->old_tid;
		const struct optick_thread *thread = map_get(&capture->threads_by_tid, tid);

		if (!tid || !thread)
			continue;

		uint64_t last_ns = replay->threads[thread - capture->threads.items].last_ns;
		bool dies = i % 2 == 0 &&
			    (change->reason == OPTICK_DEAD || change->reason == OPTICK_ZOMBIE);

		if (!add_step(replay, max_u64(change->time_ns, dies ? last_ns : 0), thread,
			      dies ? STEP_THREAD_END : STEP_SWITCH, i))
			return false;
	}
	return true;
}

static int compare_steps(const void *left, const void *right)
{
	const struct step *a = left, *b = right;

	return compare_u64(a->time_ns, b->time_ns)
		       ?: compare_u64(a->kind, b->kind)
				  ?: compare_u64(a->index, b->index) ?: compare_u64(a->thread, b->thread);
}

/* Takes the time and description of the next tag, unless it belongs to a later call. */
static bool take_tag(const struct replay *replay, struct cursor *tags, uint64_t time_ns,
		     uint32_t *tag)
{
	struct cursor next = *tags;
	uint64_t tag_ns;

	optick_read_time(replay->capture, &next, &tag_ns);
	*tag = cursor_u32(&next);
	if (next.missing_bytes || tag_ns > time_ns)
		return false;
	*tags = next;
	return true;
}

static bool read_details(struct replay *replay, struct cursor *tags, struct enter_event *enter)
{
	replay->details.count = 0;
	for (uint32_t tag; take_tag(replay, tags, enter->start_ns, &tag);) {
		struct cursor text = cursor_split(tags, cursor_u32(tags));

		if (tag < TAG_TEXT || tag >= OPTICK_CALL_TAGS)
			continue;

		int slot = (tag - TAG_TEXT) % TAG_FLAGS;
		char head[] = { slot == TAG_RESULT ? DETAIL_RESULT : DETAIL_ARG(slot),
				tag >= TAG_CUT_TEXT ? '~' : '=' };
		size_t length = text.size ? strnlen((const char *)text.bytes, text.size) : 0;

		if (!vec_append(&replay->details, head, sizeof(head)) ||
		    !vec_append(&replay->details, text.bytes, length) ||
		    !vec_push(&replay->details, '\0'))
			return false;
	}
	enter->details = (struct details){ replay->details.items, replay->details.count };
	return true;
}

/* Gives the event the stack of its time, if the list has one. `next` only moves forward. */
static int attach_stack(struct replay *replay, const struct optick_stacks *stacks, size_t *next,
			struct event *event, struct cb_error *err)
{
	while (*next < stacks->list.count && stacks->list.items[*next].time_ns < event->time_ns)
		++*next;
	if (*next == stacks->list.count || stacks->list.items[*next].time_ns != event->time_ns ||
	    !stacks->list.items[*next].depth)
		return 0;
	return optick_chain(&replay->chains, &stacks->list.items[(*next)++], event, err);
}

static int send_call(struct replay *replay, const struct step *step, struct event *event,
		     struct cb_error *err)
{
	const struct optick_thread *thread = &replay->capture->threads.items[step->thread];
	const struct optick_call *call = &thread->calls.items[step->index / 2];
	struct thread_replay *state = &replay->threads[step->thread];
	struct syscall_id syscall = { replay->is_ours ? to_abi(call->id >> 32) : ABI_UNKNOWN,
				      (int32_t)(call->id &
						(replay->is_ours ? UINT32_MAX : INT32_MAX)) };

	if (step->index % 2) {
		event->kind = EVENT_EXIT;
		event->exit = (struct exit_event){ syscall, state->ret, step->time_ns };
		return state->call == call ? sink_write(replay->sink, event, err) : 0;
	}
	event->kind = EVENT_ENTER;
	event->enter = (struct enter_event){ syscall, .start_ns = step->time_ns };
	state->call = replay->is_ours ? NULL : call;
	for (uint32_t tag; take_tag(replay, &state->number_tags, step->time_ns, &tag);) {
		uint64_t value = cursor_u64(&state->number_tags);

		if (tag < SYSCALL_ARGS) {
			event->enter.args[tag] = value;
		} else if (tag == TAG_FLAGS) {
			event->enter.flags = value;
		} else if (tag == TAG_RESULT) {
			state->call = call;
			state->ret = (int64_t)value;
		}
	}
	if (!read_details(replay, &state->text_tags, &event->enter))
		return error_no_memory(err);
	TRY(attach_stack(replay, &thread->stacks, &state->next_stack, event, err));
	return sink_write(replay->sink, event, err);
}

static int send_switch_in(struct replay *replay, const struct step *step, struct event *event,
			  struct cb_error *err)
{
	const struct optick_stacks *stacks =
		&replay->capture->threads.items[step->thread].switch_stacks;
	struct thread_replay *state = &replay->threads[step->thread];

	event->kind = EVENT_SWITCH_IN;
	for (; state->next_switch_stack < stacks->list.count; state->next_switch_stack++) {
		const struct optick_stack *wake_up = &stacks->list.items[state->next_switch_stack];

		if (wake_up->time_ns >= step->time_ns)
			break;
		if (!wake_up->depth)
			event->switch_in = (struct switch_in_event){
				less_or_zero(wake_up->time_ns, state->off_since_ns), true
			};
	}
	return sink_write(replay->sink, event, err);
}

static int send_switch(struct replay *replay, const struct step *step, struct event *event,
		       struct cb_error *err)
{
	const struct optick_switch *change = &replay->capture->switches.items[step->index / 2];
	struct thread_replay *state = &replay->threads[step->thread];
	bool preempted =
		change->reason == OPTICK_PREEMPTED || (change->reason >= WINDOWS_FIRST_PREEMPTION &&
						       change->reason <= WINDOWS_LAST_PREEMPTION);
	uint32_t task_state = change->reason == OPTICK_UNINTERRUPTIBLE ? 2 : 1;

	event->cpu = state->spans.cpu = change->cpu;
	if (step->index % 2)
		return send_switch_in(replay, step, event, err);
	state->off_since_ns = step->time_ns;
	event->kind = EVENT_SWITCH_OUT;
	event->switch_out = (struct switch_out_event){ preempted, preempted ? 0 : task_state };
	TRY(attach_stack(replay, &replay->capture->threads.items[step->thread].switch_stacks,
			 &state->next_switch_stack, event, err));
	return sink_write(replay->sink, event, err);
}

static int start_thread(struct replay *replay, const struct step *step, struct event event,
			struct cb_error *err)
{
	event.kind = EVENT_COMM;
	event.comm.name = replay->capture->threads.items[step->thread].name;
	replay->threads[step->thread].is_live = true;
	TRY(sink_write(replay->sink, &event, err));
	return optick_chains_map(&replay->chains, &event, err);
}

static int take_step(struct replay *replay, const struct step *step, struct cb_error *err)
{
	const struct optick_thread *thread = &replay->capture->threads.items[step->thread];
	struct thread_replay *state = &replay->threads[step->thread];
	struct span_stack *spans = &state->spans;
	struct event event = { 0, spans->cpu, spans->pid, spans->tid, step->time_ns };
	uint32_t sample_hz = replay->capture->sample_hz;
	uint64_t address;

	if (!state->is_live)
		TRY(start_thread(replay, step, event, err));
	switch (step->kind) {
	case STEP_SWITCH:
		return send_switch(replay, step, &event, err);
	case STEP_SCOPE_END:
		return span_end(spans, true, step->time_ns, replay->sink, err);
	case STEP_SCOPE_BEGIN:
		TRY(optick_scope_address(&replay->chains,
					 thread->scopes.items[step->index].description, &event,
					 &address, err));
		return span_begin(spans, address, step->time_ns, replay->sink, err);
	case STEP_CALL:
		return send_call(replay, step, &event, err);
	case STEP_SAMPLE:
		event.kind = EVENT_SAMPLE;
		event.sample = sample_hz
				       ? (struct sample_event){ NS_PER_S / sample_hz, "cpu-clock" }
				       : (struct sample_event){ 1, "AutoSample" };
		TRY(optick_chain(&replay->chains, &thread->stacks.list.items[step->index], &event,
				 err));
		return sink_write(replay->sink, &event, err);
	default:
		state->is_live = false;
		event.kind = EVENT_THREAD_END;
		return sink_write(replay->sink, &event, err);
	}
}

static int send_ending(struct replay *replay, struct cb_error *err)
{
	struct event event = { EVENT_LOST, .time_ns = replay->capture->end_ns };
	const char *counts = optick_fact(replay->capture, OPTICK_KEY_LOST);

	if (replay->steps.count)
		event.time_ns = max_u64(event.time_ns,
					replay->steps.items[replay->steps.count - 1].time_ns);
	for (enum loss_kind kind = 0; kind < LOSS_KINDS; kind++) {
		event.lost = (struct lost_event){ kind, strtoull(counts, (char **)&counts, 10) };
		if (kind == LOST_CALLS)
			event.lost.count += replay->capture->calls_without_thread;
		if (event.lost.count)
			TRY(sink_write(replay->sink, &event, err));
	}
	event.kind = EVENT_TICK;
	return sink_write(replay->sink, &event, err);
}

int optick_replay(const struct optick_capture *capture, const struct sink *sink,
		  struct cb_error *err)
{
	scoped(replay) struct replay replay = {
		.capture = capture,
		.sink = sink,
		.is_ours = *optick_fact(capture, OPTICK_KEY_WRITER),
		.threads = calloc(capture->threads.count + 1, sizeof(struct thread_replay)),
	};

	if (!replay.threads)
		return error_no_memory(err);
	optick_chains_init(&replay.chains, capture, sink);
	vec_for_each(thread, &capture->threads) {
		replay.threads[thread - capture->threads.items] = (struct thread_replay){
			.spans = { thread->pid, (uint32_t)thread->tid },
			.number_tags = thread->number_tags,
			.text_tags = thread->text_tags,
		};
		if (!add_thread_steps(&replay, thread))
			return error_no_memory(err);
	}
	if (!add_switch_steps(&replay))
		return error_no_memory(err);
	vec_sort(&replay.steps, compare_steps);
	vec_for_each(step, &replay.steps)
		TRY(take_step(&replay, step, err));
	return send_ending(&replay, err);
}
