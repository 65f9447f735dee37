#include "unwind/unwinder.h"

#include "base/numbers.h"

#define MAX_OPEN_FILES 4096
#define TABLES_BUDGET_BYTES (24 * MIB)
#define SANDBOX_TIMEOUT_NS (3 * NS_PER_S)
#define SANDBOX_BYTES (256 * MIB)
#define LOOKUPS_PER_TRIM 4096 /* tables grow as they are used */

static void close_tables(void *context, struct cached_binary *entry)
{
	struct unwind_file *file = (struct unwind_file *)entry;

	tables_close(move(file->tables));
	memset(file->file_keys, 0, sizeof(file->file_keys));
}

int unwinder_create(bool is_live, struct unwinder **out, struct cb_error *err)
{
	scoped(free) struct unwinder *unwinder = calloc(1, sizeof(*unwinder));

	if (!unwinder)
		return error_no_memory(err);
	unwinder->binaries = (struct binaries){ .is_live = is_live,
						.entry_bytes = sizeof(struct unwind_file),
						.max_open = MAX_OPEN_FILES,
						.release = close_tables };
	unwinder->sandbox = (struct sandbox){ SANDBOX_TIMEOUT_NS, SANDBOX_BYTES };
	TRY(binaries_init(&unwinder->binaries, err));
	*out = move(unwinder);
	return 0;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	binaries_deinit(&unwinder->binaries);
	sandbox_deinit(&unwinder->sandbox);
	free(unwinder);
}

struct unwind_file *unwinder_file(struct unwinder *unwinder, const struct process *process,
				  const struct mapping *mapping)
{
	if (!mapping || mapping->module->is_anonymous)
		return NULL;
	return (struct unwind_file *)binaries_find(&unwinder->binaries, process->public.pid,
						   mapping);
}

static bool has_tables(const struct cached_binary *entry)
{
	return ((const struct unwind_file *)entry)->tables;
}

/* Closes the tables that were used longest ago until those of other files fit the budget. */
static void trim_tables(struct unwinder *unwinder, const struct unwind_file *in_use)
{
	uint64_t bytes = 0;

	map_for_each(slot, &unwinder->binaries.entries) {
		const struct unwind_file *file = slot->value;

		bytes += file->tables && file != in_use ? tables_bytes(file->tables) : 0;
	}
	while (bytes > TABLES_BUDGET_BYTES) {
		struct unwind_file *oldest =
			(struct unwind_file *)binaries_least_used(&unwinder->binaries, has_tables);

		if (oldest == in_use)
			return;
		bytes -= tables_bytes(oldest->tables);
		tables_close(move(oldest->tables));
	}
}

struct tables *unwinder_tables(struct unwinder *unwinder, struct unwind_file *file)
{
	bool is_new = !file->tables && file->cached.binary;

	if (is_new)
		file->tables = tables_open(file->cached.binary, &unwinder->sandbox);
	if (is_new || ++unwinder->lookups % LOOKUPS_PER_TRIM == 0)
		trim_tables(unwinder, file);
	return file->tables;
}

struct frame_rule unwinder_rule(struct unwinder *unwinder, struct unwind_file *file,
				const struct machine *machine, uint64_t offset, bool is_exact)
{
	bool is_not_elf = file && file->cached.error == -ENOEXEC;

	if (!file || !file->cached.binary)
		return (struct frame_rule){ .kind = is_not_elf ? FRAME_UNDESCRIBED : FRAME_STOP };

	uint64_t key = hash_add(
		hash_add(file_version(binary_origin(file->cached.binary)), (uintptr_t)machine),
		offset << 1 | is_exact);
	struct cached_rule *cached = &unwinder->rules[key % CACHED_RULES];

	if (cached->key == key)
		return cached->rule;

	struct tables *tables = unwinder_tables(unwinder, file);

	if (!tables)
		return (struct frame_rule){ .kind = FRAME_STOP };
	*cached = (struct cached_rule){ key, tables_rule(tables, machine, offset, is_exact) };
	return cached->rule;
}
