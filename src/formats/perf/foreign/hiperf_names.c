#include "formats/perf/foreign/hiperf_names.h"

#include "base/numbers.h"

struct hiperf_symbol {
	uint64_t address;
	uint32_t size;
	const char *name;
};

struct hiperf_file {
	uint64_t bias; /* from a file offset to a symbol's address */
	VEC(struct hiperf_symbol) symbols;
};

static int compare_symbols(const void *a, const void *b)
{
	return compare_u64(((const struct hiperf_symbol *)a)->address,
			   ((const struct hiperf_symbol *)b)->address);
}

static int read_file(struct hiperf_names *names, struct cursor *in, struct cb_error *err)
{
	const char *path = feature_string(in);
	struct hiperf_file *file = intern(&names->files, path, strlen(path), NULL);

	if (!file)
		return error_no_memory(err);
	cursor_u32(in); /* its kind */
	file->bias = cursor_u64(in);
	file->bias -= cursor_u64(in);
	feature_string(in); /* its build id */
	file->symbols.count = 0;
	for (uint32_t count = cursor_u32(in); count && !in->missing_bytes; count--) {
		struct hiperf_symbol symbol = { .address = cursor_u64(in) };

		symbol.size = cursor_u32(in);
		symbol.name = feature_string(in);
		if (*symbol.name && !vec_push(&file->symbols, symbol))
			return error_no_memory(err);
	}
	vec_sort(&file->symbols, compare_symbols);
	return 0;
}

int hiperf_names_read(struct hiperf_names *names, const struct perf_metadata *metadata,
		      struct cb_error *err)
{
	struct cursor in = metadata_feature(metadata, FEATURE_HIPERF_SYMBOLS);

	names->files.value_size = sizeof(struct hiperf_file);
	for (uint32_t count = cursor_u32(&in); count && !in.missing_bytes; count--)
		TRY(read_file(names, &in, err));
	return 0;
}

void hiperf_names_deinit(struct hiperf_names *names)
{
	intern_for_each(struct hiperf_file, file, &names->files)
		vec_deinit(&file->symbols);
	intern_deinit(&names->files);
	processes_deinit(&names->processes);
	map_deinit(&names->named, NULL);
}

static int compare_with_symbol(const void *address, const void *item)
{
	const struct hiperf_symbol *symbol = item;
	uint64_t wanted = *(const uint64_t *)address;

	return wanted < symbol->address ? -1 : wanted - symbol->address >= symbol->size;
}

static const struct hiperf_symbol *find_symbol(const struct hiperf_names *names,
					       const struct module *module, uint64_t offset)
{
	const struct hiperf_file *file =
		intern_find(&names->files, module->id.path, strlen(module->id.path));

	if (!file || !file->symbols.count || module->is_anonymous)
		return NULL;

	uint64_t address = module->is_kernel ? offset : offset + file->bias;

	return bsearch(&address, file->symbols.items, file->symbols.count,
		       sizeof(*file->symbols.items), compare_with_symbol);
}

static int name_frame(struct hiperf_names *names, const struct event *event, uint32_t pid,
		      uint64_t address, bool is_exact, const struct sink *sink,
		      struct cb_error *err)
{
	const struct mapping *mapping =
		process_mapping(processes_find(&names->processes, pid), address);

	if (!mapping)
		return 0;

	uint64_t offset = mapping_offset(mapping, address);
	uint64_t key = hash_add(hash_add(is_exact, (uintptr_t)mapping->module), offset);

	if (map_get(&names->named, key))
		return 0;
	if (!map_put(&names->named, key, names))
		return error_no_memory(err);

	const struct hiperf_symbol *symbol =
		find_symbol(names, mapping->module, offset - !is_exact);
	const struct source_location location = { symbol ? symbol->name : "", "" };
	const struct event name = { .kind = EVENT_NAME,
				    .pid = event->pid,
				    .tid = event->tid,
				    .time_ns = event->time_ns,
				    .name = { mapping->module->id, offset, is_exact, &location,
					      1 } };

	return symbol ? sink_write(sink, &name, err) : 0;
}

int hiperf_names_write(struct hiperf_names *names, const struct event *event,
		       const struct sink *sink, struct cb_error *err)
{
	const struct chain *chain = &event->chain;

	if (!names->files.values.count)
		return sink_write(sink, event, err);
	TRY(processes_apply(&names->processes, event, err));
	for (uint32_t i = 0; i < chain->kernel_count; i++)
		TRY(name_frame(names, event, KERNEL_PID, chain->kernel[i], i == 0, sink, err));
	for (uint32_t i = 0; i < chain->user_count; i++)
		TRY(name_frame(names, event, event->pid, chain->user[i],
			       i == 0 && chain->leaf_is_exact, sink, err));
	return sink_write(sink, event, err);
}
