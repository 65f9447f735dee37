#include "resolve/namer.h"

#include "base/numbers.h"
#include "base/scoped.h"
#include "resolve/names/elf.h"
#include "resolve/names/jit.h"
#include "resolve/names/kernel.h"

/* A set that reaches this size, at 4 MB, is emptied. */
#define MAX_SET_ENTRIES (128 * KIB)

struct namer {
	struct namer_options options;
	struct sink next;
	bool needs_kernel_mappings;
	struct processes processes;
	/* Sets of hashes, of what needs no further look. */
	struct map chains;
	struct map frames;
	struct file_names *files;
	struct kernel_names kernel;
	struct jit_names jits;
	/* A chain's entry points at one of these, and so holds its count of the tracer's frames. */
	char counts[MAX_KERNEL_FRAMES + 1];
};

int namer_create(const struct namer_options *options, struct sink next, struct namer **out,
		 struct cb_error *err)
{
	scoped(free) struct namer *namer = calloc(1, sizeof(*namer));

	if (!namer)
		return error_no_memory(err);
	namer->options = *options;
	namer->next = next;
	namer->needs_kernel_mappings = options->is_live;
	namer->jits.next = &namer->next;
	TRY(file_names_create(options, &namer->files, err));
	*out = move(namer);
	return 0;
}

void namer_destroy(struct namer *namer)
{
	if (!namer)
		return;
	jit_names_deinit(&namer->jits);
	kernel_names_deinit(&namer->kernel);
	file_names_destroy(namer->files);
	map_deinit(&namer->chains, NULL);
	map_deinit(&namer->frames, NULL);
	processes_deinit(&namer->processes);
	free(namer);
}

static int remember(struct map *set, uint64_t key, void *value, struct cb_error *err)
{
	if (set->count == MAX_SET_ENTRIES)
		map_deinit(set, NULL);
	return map_put(set, key, value) ? 0 : error_no_memory(err);
}

static int send_locations(struct namer *namer, const struct wanted_frame *frame,
			  const struct source_location *locations, uint32_t count,
			  struct cb_error *err)
{
	struct name_event name = { frame->mapping->module->id, frame->offset, frame->is_exact,
				   locations, count };

	return count ? send_name(&namer->next, frame->event, name, err) : 0;
}

static int name_in_kernel(struct namer *namer, const struct wanted_frame *frame,
			  struct cb_error *err)
{
	struct source_location location = {
		.function = kernel_function(&namer->kernel, frame->mapping,
					    instruction_offset(frame->offset, frame->is_exact),
					    namer->options.is_live),
		.file = "",
	};

	return send_locations(namer, frame, &location, location.function != NULL, err);
}

static int name_in_file(struct namer *namer, const struct wanted_frame *frame, struct cb_error *err)
{
	struct source_location locations[MAX_LOCATIONS];
	const struct code_locations *found;
	int lost = file_names_find(namer->files, frame, &found, err);

	TRY(lost);
	if (lost) {
		struct event event = { .kind = EVENT_LOST,
				       .time_ns = frame->event->time_ns,
				       .lost = { LOST_BINARIES, 1 } };

		return sink_write(&namer->next, &event, err);
	}
	for (uint32_t i = 0; i < found->count; i++)
		locations[i] =
			(struct source_location){ found->items[i].function, found->items[i].file,
						  found->items[i].line };
	return send_locations(namer, frame, locations, found->count, err);
}

static int name_in_jit(struct namer *namer, const struct wanted_frame *frame, struct cb_error *err)
{
	uint64_t resets = namer->jits.resets;

	if (namer->options.is_live)
		TRY(jit_names_frame(&namer->jits, frame, err));
	if (namer->jits.resets != resets)
		map_deinit(&namer->chains, NULL);
	return 0;
}

static int name_frame(struct namer *namer, const struct wanted_frame *frame, struct cb_error *err)
{
	const struct module *module = frame->mapping->module;
	uint64_t key = hash_add(hash_add(frame->is_exact, (uintptr_t)module), frame->offset);

	if (module->is_anonymous)
		return name_in_jit(namer, frame, err);
	if (map_get(&namer->frames, key))
		return 0;
	TRY(remember(&namer->frames, key, namer, err));
	return module->is_kernel ? name_in_kernel(namer, frame, err)
				 : name_in_file(namer, frame, err);
}

static int name_addresses(struct namer *namer, const struct event *event, uint32_t pid,
			  const uint64_t *addresses, uint32_t count, bool leaf_is_exact,
			  struct cb_error *err)
{
	const struct process *process = processes_find(&namer->processes, pid);
	struct wanted_frame frame = { .event = event };

	for (uint32_t i = 0; i < count; i++) {
		const struct mapping *last = frame.mapping;

		if (!last || addresses[i] < last->start || addresses[i] >= last->end)
			frame.mapping = process_mapping(process, addresses[i]);
		if (!frame.mapping)
			continue;
		frame.offset = mapping_offset(frame.mapping, addresses[i]);
		frame.is_exact = leaf_is_exact && i == 0;
		TRY(name_frame(namer, &frame, err));
	}
	return 0;
}

/* JIT names hold for one process, so the pid is part of the key. */
static int name_user_chain(struct namer *namer, const struct event *event, struct cb_error *err)
{
	const struct chain *chain = &event->chain;
	uint64_t key =
		chain->user_id + (2ULL * event->pid + chain->leaf_is_exact) * 0x9e3779b97f4a7c15;

	if (chain->user_id && map_get(&namer->chains, key))
		return 0;
	TRY(name_addresses(namer, event, event->pid, chain->user, chain->user_count,
			   chain->leaf_is_exact, err));
	return chain->user_id ? remember(&namer->chains, key, namer, err) : 0;
}

/* Returns how many of its first frames are the tracer's own. */
static int name_kernel_chain(struct namer *namer, const struct event *event, struct cb_error *err)
{
	const struct chain *chain = &event->chain;
	bool is_traced = namer->options.is_live && event->kind == EVENT_SWITCH_OUT;
	uint64_t key =
		hash_bytes(chain->kernel, chain->kernel_count * sizeof(*chain->kernel)) + is_traced;
	const char *known = map_get(&namer->chains, key);

	if (known)
		return known - namer->counts;

	uint32_t skipped = is_traced ? kernel_tracer_frames(&namer->kernel, chain) : 0;

	TRY(name_addresses(namer, event, KERNEL_PID, chain->kernel + skipped,
			   chain->kernel_count - skipped, true, err));
	TRY(remember(&namer->chains, key, &namer->counts[skipped], err));
	return skipped;
}

static int pass_with_kernel_chain(struct namer *namer, const struct event *event,
				  struct cb_error *err)
{
	int skipped = name_kernel_chain(namer, event, err);

	TRY(skipped);
	if (!skipped)
		return sink_write(&namer->next, event, err);

	struct event trimmed = *event;

	trimmed.chain.kernel += skipped;
	trimmed.chain.kernel_count -= skipped;
	return sink_write(&namer->next, &trimmed, err);
}

static int follow_mmap(struct namer *namer, const struct event *event, struct cb_error *err)
{
	struct module *module = processes_module(&namer->processes, &event->mmap.module);
	uint64_t generation = file_names_generation(namer->files);

	if (!module)
		return error_no_memory(err);
	if (module->is_kernel) {
		map_deinit(&namer->chains, NULL);
		return 0;
	}
	if (module->is_anonymous)
		return namer->options.is_live ? jit_names_watch(&namer->jits, event, err) : 0;
	if (event->mmap.binary)
		TRY(file_names_add(namer->files, module, event->mmap.binary, err));
	if (file_names_generation(namer->files) != generation) {
		map_deinit(&namer->chains, NULL);
		map_deinit(&namer->frames, NULL);
	}
	return 0;
}

static bool ends_program(const struct namer *namer, const struct event *event)
{
	const struct process *process = processes_find(&namer->processes, event->pid);

	if (event->kind == EVENT_THREAD_END)
		return !process || process->thread_count <= 1;
	return event->kind == EVENT_STATUS || (event->kind == EVENT_COMM && event->comm.is_exec);
}

static int follow_task(struct namer *namer, const struct event *event, struct cb_error *err)
{
	if (ends_program(namer, event))
		TRY(jit_names_finish(&namer->jits, event, err));
	TRY(processes_apply(&namer->processes, event, err));
	return event->kind == EVENT_MMAP ? follow_mmap(namer, event, err) : 0;
}

static int write_event(void *context, const struct event *event, struct cb_error *err)
{
	struct namer *namer = context;

	if (namer->needs_kernel_mappings) {
		struct sink self = namer_sink(namer);

		namer->needs_kernel_mappings = false;
		TRY(kernel_send_mappings(&namer->kernel, event->time_ns, &self, err));
	}
	switch (event->kind) {
	case EVENT_FORK:
	case EVENT_COMM:
	case EVENT_MMAP:
	case EVENT_STATUS:
	case EVENT_THREAD_END:
		TRY(follow_task(namer, event, err));
		break;
	case EVENT_TICK:
		TRY(jit_names_poll(&namer->jits, event, err));
		if (namer->options.is_live)
			file_names_expire(namer->files, &namer->processes, event->time_ns);
		break;
	default:
		if (event->chain.user_count)
			TRY(name_user_chain(namer, event, err));
		if (event->chain.kernel_count)
			return pass_with_kernel_chain(namer, event, err);
	}
	return sink_write(&namer->next, event, err);
}

struct sink namer_sink(struct namer *namer)
{
	return (struct sink){ write_event, namer };
}
