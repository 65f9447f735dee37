#include "model/stacks.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/scoped.h"

struct frame_key {
	const struct module *module;
	uint64_t offset;
	uint64_t is_exact;
	/* JIT code is told apart by its name or, until it has one, by its process's generation. */
	const struct source_location *jit_name;
	uint64_t jit_generation;
};

void address_space_deinit(struct address_space *space)
{
	map_deinit(&space->stacks, NULL);
	map_deinit(&space->jit_frames[false], NULL);
	map_deinit(&space->jit_frames[true], NULL);
}

static const char *name_by_offset(struct stacks *table, const struct module *module,
				  uint64_t offset)
{
	char name[320];

	if (module && !module->is_anonymous)
		snprintf(name, sizeof(name), "%.255s+0x%" PRIx64, basename(module->id.path),
			 offset);
	else
		snprintf(name, sizeof(name), "0x%" PRIx64, offset);
	return intern_string(&table->strings, name);
}

/* The frame has no name yet if it is new. */
static struct frame *intern_frame(struct stacks *table, const struct frame_key *key)
{
	bool is_new;
	struct frame *frame = intern(&table->frames, key, sizeof(*key), &is_new);

	if (frame && is_new)
		*frame = (struct frame){ .module = key->module,
					 .offset = key->offset,
					 .index = intern_index(frame),
					 .is_exact = key->is_exact };
	return frame;
}

static const struct source_location *intern_locations(struct stacks *table,
						      const struct name_event *name)
{
	scoped(free) struct source_location *copy = calloc(name->location_count, sizeof(*copy));

	if (!copy)
		return NULL;
	for (uint32_t i = 0; i < name->location_count; i++) {
		copy[i].function = intern_string(&table->strings, name->locations[i].function);
		copy[i].file = intern_string(&table->strings, name->locations[i].file);
		copy[i].line = name->locations[i].line;
		if (!copy[i].function || !copy[i].file)
			return NULL;
	}

	void *kept = intern(&table->strings, copy, name->location_count * sizeof(*copy), NULL);

	return kept ? intern_key(kept) : NULL;
}

int stacks_name(struct stacks *table, struct address_space *space, const struct module *module,
		const struct name_event *name, struct cb_error *err)
{
	if (!name->location_count || (module->is_anonymous && !space))
		return 0;

	struct map *jit_frames = module->is_anonymous ? &space->jit_frames[name->is_exact] : NULL;
	struct frame *before = jit_frames ? map_get(jit_frames, name->offset) : NULL;
	const struct source_location *locations = intern_locations(table, name);
	struct frame_key key = { module, name->offset, name->is_exact,
				 jit_frames ? locations : NULL };

	if (!locations)
		return error_no_memory(err);

	/* A JIT may publish its names late. The first one also holds for the past. */
	bool fills_in = before && (!before->location_count || before->locations == locations);
	struct frame *frame = fills_in ? before : intern_frame(table, &key);

	if (!frame || (jit_frames && !map_put(jit_frames, name->offset, frame)))
		return error_no_memory(err);
	frame->locations = locations;
	frame->location_count = name->location_count;
	frame->name = locations[name->location_count - 1].function;
	if (before && before != frame)
		map_deinit(&space->stacks, NULL);
	return 0;
}

/* `space` is NULL for a kernel address. */
static struct frame *resolve_frame(struct stacks *table, struct address_space *space,
				   const struct process *process, uint64_t address, bool is_exact)
{
	/* A call that ends its mapping returns to just past it. */
	const struct mapping *mapping = process_mapping(process, address - !is_exact);
	struct frame_key key = { mapping ? mapping->module : NULL,
				 mapping ? mapping_offset(mapping, address) : address, is_exact };
	bool is_jit = space && mapping && mapping->module->is_anonymous;
	struct frame *frame = is_jit ? map_get(&space->jit_frames[is_exact], address) : NULL;

	if (frame)
		return frame;
	key.jit_generation = is_jit ? space->generation : 0;
	frame = intern_frame(table, &key);
	if (!frame || (is_jit && !map_put(&space->jit_frames[is_exact], address, frame)))
		return NULL;
	if (!frame->name)
		frame->name = name_by_offset(table, key.module, key.offset);
	frame->is_kernel = !space;
	return frame->name ? frame : NULL;
}

/* A stack's key is a word for its state and its kernel count, and then its frames. */
static bool start_key(struct stacks *table, size_t frame_count)
{
	table->key.count = 0;
	if (!vec_reserve(&table->key, frame_count + 1))
		return false;
	table->key.count = 1;
	return true;
}

static bool add_frames(struct stacks *table, struct address_space *space,
		       const struct process *process, const uint64_t *addresses, uint32_t count,
		       bool leaf_is_exact)
{
	for (uint32_t i = 0; i < count; i++) {
		const struct frame *frame =
			resolve_frame(table, space, process, addresses[i], leaf_is_exact && !i);

		if (!frame)
			return false;
		table->key.items[table->key.count++] = frame;
	}
	return true;
}

static struct stack *intern_stack(struct stacks *table, enum stack_state state,
				  uint32_t kernel_count, const struct stack *user)
{
	uintptr_t shape = (uintptr_t)kernel_count << 32 | state;
	bool is_new;

	memcpy(table->key.items, &shape, sizeof(shape));

	struct stack *stack = intern(&table->stacks, table->key.items,
				     table->key.count * sizeof(*table->key.items), &is_new);

	if (stack && is_new)
		*stack = (struct stack){
			.index = intern_index(stack),
			.state = state,
			.count = table->key.count - 1,
			.kernel_count = kernel_count,
			.frames = (const struct frame *const *)intern_key(stack) + 1,
			.user = user ? user : stack,
		};
	return stack;
}

static const struct stack *resolve_user(struct stacks *table, struct address_space *space,
					const struct process *process, const struct chain *chain)
{
	if (!chain->user_count && chain->state == STACK_NOT_TAKEN)
		return table->empty;
	if (process && process->generation != space->generation) {
		map_deinit(&space->stacks, NULL);
		space->generation = process->generation;
	}

	uint64_t hash = chain->user_id;

	if (!hash)
		hash = hash_bytes(chain->user, chain->user_count * sizeof(*chain->user));
	hash = hash_add(hash_add(0, hash), (uint64_t)chain->user_count << 8 | chain->state << 1 |
						   chain->leaf_is_exact);

	struct stack *stack = map_get(&space->stacks, hash);

	if (stack)
		return stack;
	if (!start_key(table, chain->user_count) ||
	    !add_frames(table, space, process, chain->user, chain->user_count,
			chain->leaf_is_exact))
		return NULL;
	stack = intern_stack(table, chain->state, 0, NULL);
	return stack && map_put(&space->stacks, hash, stack) ? stack : NULL;
}

const struct stack *stacks_resolve(struct stacks *table, struct address_space *space,
				   const struct processes *processes, uint32_t pid,
				   const struct chain *chain)
{
	const struct stack *user =
		resolve_user(table, space, processes_find(processes, pid), chain);

	if (!user || !chain->kernel_count)
		return user;

	const struct process *kernel = processes_find(processes, KERNEL_PID);
	uint64_t hash = hash_bytes(chain->kernel, chain->kernel_count * sizeof(*chain->kernel));

	hash = hash_add(hash_add(hash, user->index), kernel ? kernel->generation : 0);

	struct stack *stack = map_get(&table->with_kernel, hash);

	if (stack)
		return stack;
	if (!start_key(table, (size_t)chain->kernel_count + user->count) ||
	    !add_frames(table, NULL, kernel, chain->kernel, chain->kernel_count, true) ||
	    !vec_append(&table->key, user->frames, user->count))
		return NULL;
	stack = intern_stack(table, user->state, chain->kernel_count, user);
	return stack && map_put(&table->with_kernel, hash, stack) ? stack : NULL;
}

int stacks_init(struct stacks *table, struct cb_error *err)
{
	*table = (struct stacks){ .frames.value_size = sizeof(struct frame),
				  .stacks.value_size = sizeof(struct stack) };
	if (start_key(table, 0))
		table->empty = intern_stack(table, STACK_NOT_TAKEN, 0, NULL);
	return table->empty ? 0 : error_no_memory(err);
}

void stacks_deinit(struct stacks *table)
{
	intern_deinit(&table->frames);
	intern_deinit(&table->stacks);
	intern_deinit(&table->strings);
	map_deinit(&table->with_kernel, NULL);
	vec_deinit(&table->key);
}
