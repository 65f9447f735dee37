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
}

static int compare_with_symbol(const void *address, const void *item)
{
	const struct hiperf_symbol *symbol = item;
	uint64_t wanted = *(const uint64_t *)address;

	return wanted < symbol->address ? -1 : wanted - symbol->address >= symbol->size;
}

const char *hiperf_names_find(const void *names, const char *path, bool is_kernel, uint64_t offset)
{
	const struct hiperf_file *file =
		intern_find(&((const struct hiperf_names *)names)->files, path, strlen(path));

	if (!file || !file->symbols.count)
		return NULL;

	uint64_t address = is_kernel ? offset : offset + file->bias;
	const struct hiperf_symbol *symbol =
		bsearch(&address, file->symbols.items, file->symbols.count,
			sizeof(*file->symbols.items), compare_with_symbol);

	return symbol ? symbol->name : NULL;
}
