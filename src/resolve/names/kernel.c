#include "resolve/names/kernel.h"

#include "base/numbers.h"
#include "base/scoped.h"
#include "base/text.h"
#include "binary/kernel_layout.h"

#define KERNEL_PATH "[kernel.kallsyms]"
#define UPPER_HALF (1ULL << 63)

void kernel_names_deinit(struct kernel_names *kernel)
{
	kernel_lookup_destroy(kernel->lookup);
	kallsyms_destroy(kernel->kallsyms);
}

static struct kallsyms *symbols_of(struct kernel_names *kernel)
{
	if (!kernel->kallsyms)
		kernel->kallsyms = kallsyms_create(fopen("/proc/kallsyms", "re"));
	return kernel->kallsyms;
}

static uint64_t text_address(struct kernel_names *kernel)
{
	return symbols_of(kernel) ? kallsyms_text_address(kernel->kallsyms) : 0;
}

static struct build_id build_id_of(struct kernel_part *part)
{
	struct build_id id = {};

	kernel_part_read_build_id(part);
	id.size = min_u64(part->build_id_size, sizeof(id.bytes));
	memcpy(id.bytes, part->build_id, id.size);
	return id;
}

static int send_part(struct kernel_part *part, uint64_t file_offset, uint64_t time_ns,
		     const struct sink *sink, struct cb_error *err)
{
	char path[sizeof(part->name) + 2];
	struct event event = {
		.kind = EVENT_MMAP,
		.pid = KERNEL_PID,
		.tid = KERNEL_PID,
		.time_ns = time_ns,
		.mmap = { .start = part->start,
			  .size = part->size,
			  .file_offset = file_offset,
			  .module = { part->name[0] ? path : KERNEL_PATH, build_id_of(part) } },
	};

	snprintf(path, sizeof(path), "[%s]", part->name);
	return sink_write(sink, &event, err);
}

/*
 * The kernel's mapping runs on to the next module, so that we need not read kallsyms up to _etext.
 * Where addresses are hidden it takes the whole upper half, and its frames stay addresses.
 */
int kernel_send_mappings(struct kernel_names *kernel, uint64_t time_ns, const struct sink *sink,
			 struct cb_error *err)
{
	scoped(file) FILE *list = fopen("/proc/modules", "re");
	scoped(vec) struct kernel_modules modules = {};
	uint64_t text = text_address(kernel);
	struct kernel_part core = { .start = text ?: UPPER_HALF };

	if (list && !kernel_modules_read(&modules, list))
		return error_no_memory(err);
	core.size = UINT64_MAX - core.start;
	vec_for_each(module, &modules.all)
		if (module->start > core.start)
			core.size = min_u64(core.size, module->start - core.start);
	TRY(send_part(&core, text, time_ns, sink, err));
	vec_for_each(module, &modules.all) {
		/* The size counts the module's data too, which may lie elsewhere. */
		if (module + 1 < modules.all.items + modules.all.count)
			module->size = min_u64(module->size, module[1].start - module->start);
		TRY(send_part(module, 0, time_ns, sink, err));
	}
	return 0;
}

static bool is_running_kernel(struct kernel_names *kernel, const struct build_id *id)
{
	if (!kernel->has_build_id) {
		kernel->has_build_id = true;
		kernel->build_id = build_id_of(&(struct kernel_part){});
	}
	return id->size && memcmp(id->bytes, kernel->build_id.bytes, sizeof(id->bytes)) == 0;
}

static const char *live_function(struct kernel_names *kernel, uint64_t address,
				 uint64_t module_start)
{
	if (!kernel->tried_lookup)
		kernel->lookup = kernel_lookup_create();
	kernel->tried_lookup = true;
	return kernel->lookup ? kernel_lookup_find(kernel->lookup, address)
			      : kallsyms_find(kernel->kallsyms, address, module_start);
}

const char *kernel_function(struct kernel_names *kernel, const struct mapping *mapping,
			    uint64_t address, bool is_live)
{
	bool is_module = strcmp(mapping->module->id.path, KERNEL_PATH) != 0;

	if (!is_live && (is_module || !mapping->file_offset ||
			 !is_running_kernel(kernel, &mapping->module->id.build_id)))
		return NULL;
	if (!text_address(kernel))
		return NULL;
	if (is_live)
		return live_function(kernel, address, is_module ? mapping->start : 0);

	const char *name = kallsyms_find(kernel->kallsyms,
					 address - mapping->file_offset + text_address(kernel), 0);

	/* Today's BPF programs are not the recording's. */
	return name && !starts_with(name, "bpf_prog_") ? name : NULL;
}

static bool is_tracing(const char *name)
{
	static const char *const prefixes[] = { "bpf_trace_run", "__bpf_trace_", "__traceiter_" };

	for (size_t i = 0; name && i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(name, prefixes[i]))
			return true;
	return false;
}

uint32_t kernel_tracer_frames(struct kernel_names *kernel, const struct chain *chain)
{
	uint32_t count = kernel->tracer_count;

	if (count && count < chain->kernel_count &&
	    !memcmp(kernel->tracer_frames, chain->kernel, (count + 1) * sizeof(uint64_t)))
		return count;
	count = text_address(kernel) ? min_u64(chain->kernel_count, MAX_TRACER_FRAMES) : 0;
	while (count && !is_tracing(live_function(kernel, chain->kernel[count - 1] - 1, 0)))
		count--;
	if (count < chain->kernel_count) {
		kernel->tracer_count = count;
		memcpy(kernel->tracer_frames, chain->kernel, (count + 1) * sizeof(uint64_t));
	}
	return count;
}
