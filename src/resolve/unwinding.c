#include "resolve/unwinding.h"

#include "unwind/walk.h"

struct unwinding {
	struct sink next;
	struct processes processes;
	struct unwinder *unwinder;
	uint64_t frames[MAX_USER_FRAMES];
};

int unwinding_create(struct sink next, struct unwinding **out, struct cb_error *err)
{
	scoped(free) struct unwinding *unwinding = calloc(1, sizeof(*unwinding));

	if (!unwinding)
		return error_no_memory(err);
	unwinding->next = next;
	TRY(unwinder_create(false, &unwinding->unwinder, err));
	*out = move(unwinding);
	return 0;
}

void unwinding_destroy(struct unwinding *unwinding)
{
	if (!unwinding)
		return;
	unwinder_destroy(unwinding->unwinder);
	processes_deinit(&unwinding->processes);
	free(unwinding);
}

static int write_event(void *context, const struct event *event, struct cb_error *err)
{
	struct unwinding *unwinding = context;

	TRY(processes_apply(&unwinding->processes, event, err));
	if (!event->snapshot)
		return sink_write(&unwinding->next, event, err);

	struct process *process = processes_find(&unwinding->processes, event->pid);
	struct walk walk = { .unwinder = unwinding->unwinder,
			     .process = process,
			     .frames = unwinding->frames };
	struct event unwound = *event;

	binaries_expire(&unwinding->unwinder->binaries, &unwinding->processes, event->time_ns);
	unwound.snapshot = NULL;
	unwound.chain.state = walk_snapshot(&walk, event->snapshot, event->chain.leaf_is_exact);
	unwound.chain.user = walk.frames;
	unwound.chain.user_count = walk.frame_count;
	unwound.chain.user_id = 0;
	return sink_write(&unwinding->next, &unwound, err);
}

struct sink unwinding_sink(struct unwinding *unwinding)
{
	return (struct sink){ write_event, unwinding };
}
