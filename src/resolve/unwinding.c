#include "resolve/unwinding.h"

#include "unwind/walk.h"

struct unwinding {
	struct sink next;
	struct processes processes;
	struct codes *codes;
	struct map opened; /* the generation of each process whose files have been looked for */
	uint64_t frames[MAX_USER_FRAMES];
};

int unwinding_create(struct sink next, struct unwinding **out, struct cb_error *err)
{
	scoped(free) struct unwinding *unwinding = calloc(1, sizeof(*unwinding));

	if (!unwinding)
		return error_no_memory(err);
	unwinding->next = next;
	TRY(codes_create(&unwinding->processes, false, &unwinding->codes, err));
	*out = move(unwinding);
	return 0;
}

void unwinding_destroy(struct unwinding *unwinding)
{
	if (!unwinding)
		return;
	codes_destroy(unwinding->codes);
	processes_deinit(&unwinding->processes);
	map_deinit(&unwinding->opened, NULL);
	free(unwinding);
}

/* Files are opened only for processes with snapshots, which most recordings have none of. */
static int open_files(struct unwinding *unwinding, struct process *process, uint64_t time_ns,
		      struct cb_error *err)
{
	if (!process || map_get(&unwinding->opened, process->pid) == (void *)process->generation)
		return 0;
	if (!map_put(&unwinding->opened, process->pid, (void *)process->generation))
		return error_no_memory(err);
	vec_for_each(mapping, &process->mappings) {
		struct event event = mapping_event(process, mapping, time_ns);

		TRY(codes_open(unwinding->codes, &event, err));
		/* Opening may have told its build id, which makes it another module. */
		struct module *module = processes_module(&unwinding->processes, &event.mmap.module);

		if (module)
			mapping->module = module;
	}
	codes_expire(unwinding->codes, time_ns);
	return 0;
}

static int write_event(void *context, const struct event *event, struct cb_error *err)
{
	struct unwinding *unwinding = context;

	TRY(processes_apply(&unwinding->processes, event, err));
	if (!event->snapshot)
		return sink_write(&unwinding->next, event, err);

	struct process *process = processes_find(&unwinding->processes, event->pid);
	struct walk walk = { .codes = unwinding->codes,
			     .process = process,
			     .frames = unwinding->frames };
	struct event unwound = *event;

	TRY(open_files(unwinding, process, event->time_ns, err));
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
