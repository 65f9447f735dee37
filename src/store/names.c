#include "store/names.h"

#define MAX_REMEMBERED_CHAINS (1 << 18)

/* Its strings follow its locations. */
struct kept_name {
	uint64_t part; /* the last one that was given it */
	uint32_t location_count;
	struct source_location locations[];
};

static void destroy_jit_names(void *map)
{
	if (map)
		map_deinit(map, free);
	free(map);
}

void part_names_deinit(struct part_names *names)
{
	map_deinit(&names->of_files, free);
	map_deinit(&names->of_jits, destroy_jit_names);
	map_deinit(&names->chains, NULL);
}

void part_names_next_part(struct part_names *names)
{
	names->part++;
	map_deinit(&names->chains, NULL);
}

void part_names_forget(struct part_names *names, uint32_t pid)
{
	destroy_jit_names(map_remove(&names->of_jits, pid));
}

static uint64_t key_of(const struct module *module, uint64_t offset, bool is_exact)
{
	return hash_add(hash_add(is_exact, module->is_anonymous ? 0 : (uintptr_t)module), offset);
}

static struct kept_name *copy_name(const struct name_event *name)
{
	size_t count = name->location_count;
	size_t size = sizeof(struct kept_name) + count * sizeof(*name->locations);

	for (size_t i = 0; i < count; i++)
		size += strlen(name->locations[i].function) + strlen(name->locations[i].file) + 2;

	struct kept_name *kept = malloc(size);

	if (!kept)
		return NULL;
	kept->location_count = count;

	char *text = (char *)&kept->locations[count];

	for (size_t i = 0; i < count; i++) {
		char *file = stpcpy(text, name->locations[i].function) + 1;

		kept->locations[i] =
			(struct source_location){ text, file, name->locations[i].line };
		text = stpcpy(file, name->locations[i].file) + 1;
	}
	return kept;
}

static struct map *jit_names_of(struct part_names *names, uint32_t pid)
{
	struct map *map = map_get(&names->of_jits, pid);

	if (map)
		return map;
	map = calloc(1, sizeof(*map));
	if (map && map_put(&names->of_jits, pid, map))
		return map;
	free(map);
	return NULL;
}

int part_names_keep(struct part_names *names, struct processes *processes,
		    const struct event *event, struct cb_error *err)
{
	const struct module *module = processes_module(processes, &event->name.module);

	if (!module)
		return error_no_memory(err);

	struct map *map = module->is_anonymous ? jit_names_of(names, event->pid) : &names->of_files;
	uint64_t key = key_of(module, event->name.offset, event->name.is_exact);
	struct kept_name *kept = copy_name(&event->name);

	if (map)
		free(map_remove(map, key));
	if (!map || !kept || !map_put(map, key, kept)) {
		free(kept);
		return error_no_memory(err);
	}
	kept->part = names->part;
	return 0;
}

struct frames {
	const struct process *process;
	const uint64_t *addresses;
	uint32_t count;
	bool leaf_is_exact;
	uint64_t id; /* 0 if they have none */
};

static int supply_frame(struct part_names *names, const struct frames *frames, uint32_t index,
			const struct event *event, const struct sink *sink, struct cb_error *err)
{
	const struct mapping *mapping = process_mapping(frames->process, frames->addresses[index]);

	if (!mapping)
		return 0;

	const struct module *module = mapping->module;
	const struct map *map =
		module->is_anonymous ? map_get(&names->of_jits, event->pid) : &names->of_files;
	uint64_t offset = mapping_offset(mapping, frames->addresses[index]);
	bool is_exact = frames->leaf_is_exact && index == 0;
	struct kept_name *kept = map ? map_get(map, key_of(module, offset, is_exact)) : NULL;

	if (!kept || kept->part == names->part)
		return 0;
	kept->part = names->part;

	const struct event name = {
		.kind = EVENT_NAME,
		.cpu = event->cpu,
		.pid = event->pid,
		.tid = event->tid,
		.time_ns = event->time_ns,
		.name = { module->id, offset, is_exact, kept->locations, kept->location_count },
	};

	return sink_write(sink, &name, err);
}

static int supply(struct part_names *names, const struct frames *frames, const struct event *event,
		  const struct sink *sink, struct cb_error *err)
{
	if (!frames->process)
		return 0;

	uint64_t id = frames->id ? frames->id
				 : hash_bytes(frames->addresses, frames->count * sizeof(uint64_t));
	uint64_t key = hash_add(id, 2 * frames->process->generation + frames->leaf_is_exact);

	if (map_get(&names->chains, key))
		return 0;
	for (uint32_t i = 0; i < frames->count; i++)
		TRY(supply_frame(names, frames, i, event, sink, err));
	if (names->chains.count == MAX_REMEMBERED_CHAINS)
		map_deinit(&names->chains, NULL);
	return map_put(&names->chains, key, names) ? 0 : error_no_memory(err);
}

int part_names_supply(struct part_names *names, const struct processes *processes,
		      const struct event *event, const struct sink *sink, struct cb_error *err)
{
	const struct chain *chain = &event->chain;

	if (chain->user_count) {
		const struct frames user = { processes_find(processes, event->pid), chain->user,
					     chain->user_count, chain->leaf_is_exact,
					     chain->user_id };

		TRY(supply(names, &user, event, sink, err));
	}
	if (chain->kernel_count) {
		const struct frames kernel = { processes_find(processes, KERNEL_PID), chain->kernel,
					       chain->kernel_count, true };

		TRY(supply(names, &kernel, event, sink, err));
	}
	return 0;
}
