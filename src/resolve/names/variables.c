#include "resolve/names/variables.h"

#include "base/numbers.h"

#define MAX_ADDRESSES (64 * KIB)
/* The rest of a long scan would be a JIT's, whose mappings come after those of files. */
#define MAX_MAPPINGS 4096

/* Only code is followed, and a binary's variables lie after its code. */
static const struct mapping *code_below(const struct process *process, uint64_t address)
{
	const struct mapping *best = NULL;
	size_t count = 0;

	mappings_for_each(mapping, process->mappings) {
		if (++count > MAX_MAPPINGS)
			break;
		if (!mapping->module->is_anonymous && *mapping->module->id.path == '/' &&
		    mapping->start <= address && (!best || mapping->start > best->start))
			best = mapping;
	}
	return best;
}

int variable_names_find(struct variable_names *names, struct file_names *files,
			const struct process *process, uint64_t address, const char **out,
			struct cb_error *err)
{
	uint64_t key = hash_add(hash_add(0, process->generation), address);

	if ((*out = map_get(&names->by_address, key)))
		return 0;
	if (names->by_address.count >= MAX_ADDRESSES)
		variable_names_deinit(names);

	const struct mapping *mapping = code_below(process, address);
	char name[MAX_NAME_BYTES] = "";

	if (mapping)
		TRY(file_names_variable(files, process->public.pid, mapping, address, name, err));
	*out = intern_string(&names->texts, name);
	return *out && map_put(&names->by_address, key, (void *)*out) ? 0 : error_no_memory(err);
}

void variable_names_deinit(struct variable_names *names)
{
	map_deinit(&names->by_address, NULL);
	intern_deinit(&names->texts);
}
