#include "resolve/namer.h"

#include "resolve/names/elf.h"
#include "resolve/names/jit.h"
#include "resolve/names/kernel.h"
#include "resolve/names/languages.h"
#include "resolve/names/variables.h"
#include "unwind/walk.h"

struct namer {
	struct namer_options options;
	const struct stream_info *info;
	struct processes *processes;
	struct sink found;
	bool needs_kernel_mappings;
	struct file_names *files;
	struct kernel_names kernel;
	struct jit_names jits;
	struct variable_names variables;
	struct language_names languages;
	struct unwinder *unwinder; /* made for the first snapshot */
	uint64_t frames[MAX_USER_FRAMES];
};

int namer_create(const struct namer_options *options, const struct stream_info *info,
		 struct processes *processes, struct sink found, struct namer **out,
		 struct cb_error *err)
{
	scoped(free) struct namer *namer = calloc(1, sizeof(*namer));

	if (!namer)
		return error_no_memory(err);
	namer->options = *options;
	namer->info = info;
	namer->processes = processes;
	namer->found = found;
	namer->needs_kernel_mappings = options->is_live;
	namer->languages.saves_symbols = options->save_binaries;
	namer->jits.next = &namer->found;
	TRY(file_names_create(options, &namer->files, err));
	*out = move(namer);
	return 0;
}

void namer_destroy(struct namer *namer)
{
	if (!namer)
		return;
	language_names_deinit(&namer->languages);
	jit_names_deinit(&namer->jits);
	variable_names_deinit(&namer->variables);
	kernel_names_deinit(&namer->kernel);
	file_names_destroy(namer->files);
	unwinder_destroy(namer->unwinder);
	free(namer);
}

uint32_t namer_epoch(const struct namer *namer)
{
	return 1 + file_names_generation(namer->files) + namer->jits.resets;
}

void namer_forget(struct namer *namer)
{
	jit_names_forget(&namer->jits);
}

/* ---- Names ---- */

static int send_locations(struct namer *namer, const struct wanted_frame *frame,
			  const struct source_location *locations, uint32_t count,
			  struct cb_error *err)
{
	struct name_event name = { frame->mapping->module->id, frame->offset, frame->is_exact,
				   locations, count };

	return count ? send_name(&namer->found, frame->event, name, err) : 0;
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

		return sink_write(&namer->found, &event, err);
	}
	for (uint32_t i = 0; i < found->count; i++)
		locations[i] =
			(struct source_location){ found->items[i].function, found->items[i].file,
						  found->items[i].line };
	return send_locations(namer, frame, locations, found->count, err);
}

static int name_from_source(struct namer *namer, const struct wanted_frame *frame,
			    struct cb_error *err)
{
	const struct module *module = frame->mapping->module;
	struct source_location location = {
		.function = namer->info->find_symbol(
			namer->info->symbols, module->id.path, module->is_kernel,
			instruction_offset(frame->offset, frame->is_exact)),
		.file = "",
	};

	return send_locations(namer, frame, &location, location.function != NULL, err);
}

int namer_name(struct namer *namer, const struct wanted_frame *frame, struct cb_error *err)
{
	const struct module *module = frame->mapping->module;

	if (module->language) {
		const struct source_location *found = language_names_find(&namer->languages, frame);

		return send_locations(namer, frame, found, found != NULL, err);
	}
	if (module->is_anonymous)
		return namer->options.is_live ? jit_names_frame(&namer->jits, frame, err) : 0;
	/* A binary that is at hand knows more, and replaces this name. */
	if (namer->info->find_symbol)
		TRY(name_from_source(namer, frame, err));
	return module->is_kernel ? name_in_kernel(namer, frame, err)
				 : name_in_file(namer, frame, err);
}

int namer_name_variable(struct namer *namer, struct event *event, struct cb_error *err)
{
	if (*event->note.text)
		return 0;
	return variable_names_find(&namer->variables, namer->files, event->thread->process,
				   event->note.address, &event->note.text, err);
}

/* ---- Chains ---- */

static int unwind(struct namer *namer, struct event *event, struct cb_error *err)
{
	if (!namer->unwinder)
		TRY(unwinder_create(false, &namer->unwinder, err));
	binaries_expire(&namer->unwinder->binaries, namer->processes, event->time_ns);

	struct walk walk = { .unwinder = namer->unwinder,
			     .process = event->thread->process,
			     .frames = namer->frames };

	event->chain.state =
		walk_snapshot(&walk, move(event->snapshot), event->chain.leaf_is_exact);
	event->chain.user = walk.frames;
	event->chain.user_count = walk.frame_count;
	event->chain.user_id = 0;
	return 0;
}

int namer_finish_chain(struct namer *namer, struct event *event, struct cb_error *err)
{
	if (namer->options.is_live && event->kind == EVENT_SWITCH_OUT) {
		uint32_t skipped = kernel_tracer_frames(&namer->kernel, &event->chain);

		event->chain.kernel += skipped;
		event->chain.kernel_count -= skipped;
	}
	return event->snapshot ? unwind(namer, event, err) : 0;
}

/* ---- Other events ---- */

static int follow_mmap(struct namer *namer, const struct event *event, struct cb_error *err)
{
	struct module *module = processes_module(namer->processes, &event->mmap.module);

	if (!module)
		return error_no_memory(err);
	language_names_add(&namer->languages, module, event->mmap.source_frames);
	if (module->is_anonymous)
		return jit_names_watch(&namer->jits, event, err);
	return event->mmap.binary ? file_names_add(namer->files, module, event->mmap.binary, err)
				  : 0;
}

static bool ends_program(const struct namer *namer, const struct event *event)
{
	const struct process *process = processes_find(namer->processes, event->pid);
	const struct thread *first = process ? LIST_FIRST(&process->threads) : NULL;

	if (event->kind == EVENT_THREAD_END)
		return !first || !LIST_NEXT(first, siblings);
	return event->kind == EVENT_STATUS || (event->kind == EVENT_COMM && event->comm.is_exec);
}

int namer_follow(struct namer *namer, const struct event *event, struct cb_error *err)
{
	if (!namer->options.is_live)
		return 0;
	if (namer->needs_kernel_mappings) {
		namer->needs_kernel_mappings = false;
		TRY(kernel_send_mappings(&namer->kernel, event->time_ns, &namer->found, err));
	}
	if (event->kind == EVENT_MMAP)
		return follow_mmap(namer, event, err);
	if (event->kind != EVENT_TICK)
		return ends_program(namer, event) ? jit_names_finish(&namer->jits, event, err) : 0;
	language_names_tick(&namer->languages, event->time_ns);
	file_names_expire(namer->files, namer->processes, event->time_ns);
	return jit_names_poll(&namer->jits, event, err);
}
