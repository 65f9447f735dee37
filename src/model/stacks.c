#include "model/stacks.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/numbers.h"
#include "base/scoped.h"
#include "base/text.h"

struct frame_key {
	const struct module *module;
	uint64_t offset;
	uint64_t is_exact;
	/* JIT code is told apart by its name or, until it has one, by its process's generation. */
	const struct source_location *jit_name;
	uint64_t jit_generation;
};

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

static enum code_kind kind_of(const struct module *module)
{
	if (!module)
		return CODE_NATIVE;
	if (module->language)
		return CODE_INTERPRETED;
	return module->is_kernel ? CODE_KERNEL : module->is_anonymous ? CODE_JIT : CODE_NATIVE;
}

static struct frame *intern_frame(struct stacks *table, const struct frame_key *key)
{
	bool is_new;
	struct frame *frame = intern(&table->frames, key, sizeof(*key), &is_new);

	if (frame && is_new)
		*frame = (struct frame){ .module = key->module,
					 .offset = key->offset,
					 .index = intern_index(frame),
					 .is_exact = key->is_exact,
					 .kind = kind_of(key->module),
					 .name = name_by_offset(table, key->module, key->offset) };
	return frame && frame->name ? frame : NULL;
}

/* It is the process's frame at that address from now on. */
static struct frame *intern_jit_frame(struct stacks *table, struct process *process,
				      struct frame_key key)
{
	if (!key.jit_name || table->keeps_jits_apart)
		key.jit_generation = process->generation;

	struct frame *frame = intern_frame(table, &key);

	return frame && map_put(&process->jit_frames[key.is_exact], key.offset, frame) ? frame
										       : NULL;
}

struct frame *stacks_frame(struct stacks *table, struct process *process,
			   const struct module *module, uint64_t offset, bool is_exact)
{
	struct frame_key key = { module, offset, is_exact };

	if (kind_of(module) != CODE_JIT)
		return intern_frame(table, &key);
	return map_get(&process->jit_frames[is_exact], offset)
		       ?: intern_jit_frame(table, process, key);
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

struct frame *stacks_name(struct stacks *table, struct process *process, struct frame *frame,
			  const struct name_event *name)
{
	const struct source_location *locations = intern_locations(table, name);

	/* A JIT may publish its names late, so the first one also holds for the past. */
	if (locations && kind_of(frame->module) == CODE_JIT && frame->location_count &&
	    frame->locations != locations)
		frame = intern_jit_frame(table, process,
					 (struct frame_key){ frame->module, frame->offset,
							     frame->is_exact, locations });
	if (!locations || !frame)
		return NULL;
	frame->locations = locations;
	frame->location_count = name->location_count;
	frame->name = locations[name->location_count - 1].function;
	return frame;
}

#define V8_CALL_GLUE "@(Builtins_*|v8::*@(HandleApiCall|FunctionCallbackArguments::Call)*)"

/* These say what an interpreter is waiting for or busy with, which no source line does. */
static bool is_telling(const struct frame *frame, enum language language)
{
	static const char *const prefixes[] = { "take_gil",
						"drop_gil",
						"PyEval_RestoreThread",
						"PyThread_acquire_lock",
						"_PyMutex_LockTimed",
						"_PyParkingLot_Park",
						"gc_collect_main" };

	/* Java and JavaScript run in generated code, so their runtimes' C++ is always other work.
	 */
	if (language != LANGUAGE_PYTHON)
		return frame->kind == CODE_NATIVE && frame->location_count &&
		       fnmatch(V8_CALL_GLUE, frame->name, FNM_EXTMATCH) != 0;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(frame->name, prefixes[i]))
			return true;
	return false;
}

/* It stays, like `main`, for the scripts that look for it to tell a whole Python stack. */
static bool is_entry_point(const struct frame *frame)
{
	return strcmp(frame->name, "Py_BytesMain") == 0;
}

/* The frame that runs a language's frames comes just after them. */
static bool note_hosts(struct stacks *table, const struct frame_list *list, uint32_t count)
{
	for (uint32_t i = 1; i < count; i++) {
		const struct module *module = list->frames[i]->module;

		if (list->frames[i - 1]->kind == CODE_INTERPRETED && module && !module->language &&
		    !map_put(&table->hosts, (uintptr_t)module, (void *)module))
			return false;
	}
	return true;
}

/*
 * In a stack that has a language's frames, drops those of the files that run them, and the
 * generated code that does. Returns how many are left.
 */
static uint32_t hide_interpreters(const struct stacks *table, struct frame_list *list,
				  uint32_t count)
{
	bool runs_source = false, follows_source = false;
	uint32_t first = 0, kept = 0;

	while (first < count && list->frames[first]->kind != CODE_INTERPRETED)
		first++;
	if (first == count)
		return count;
	for (uint32_t i = 0; i < count; i++) {
		const struct frame *frame = list->frames[i];
		bool is_host = frame->kind == CODE_JIT
				       ? runs_source
				       : map_get(&table->hosts, (uintptr_t)frame->module) != NULL;

		runs_source = frame->kind == CODE_INTERPRETED ||
			      (is_host && (frame->kind == CODE_JIT || follows_source));
		follows_source = frame->kind == CODE_INTERPRETED;
		if (!is_host || is_entry_point(frame) ||
		    (i < first && is_telling(frame, list->frames[first]->module->language)))
			list->frames[kept++] = frame;
	}
	return kept;
}

static const struct stack *intern_stack(struct stacks *table, struct frame_list *list,
					uint32_t count, enum stack_state state,
					const struct stack *user)
{
	uint32_t kernel_count = user ? count : 0;
	bool is_new;

	for (uint32_t i = 0; user && i < user->count; i++)
		list->frames[count++] = user->frames[i];
	list->shape = (uint64_t)kernel_count << 32 | state;

	struct stack *stack = intern(&table->stacks, list,
				     sizeof(list->shape) + count * sizeof(struct frame *), &is_new);

	if (stack && is_new)
		*stack = (struct stack){
			.index = intern_index(stack),
			.state = state,
			.count = count,
			.kernel_count = kernel_count,
			.frames = ((const struct frame_list *)intern_key(stack))->frames,
			.user = user ?: stack,
		};
	return stack;
}

const struct stack *stacks_intern(struct stacks *table, struct frame_list *list, uint32_t count,
				  enum stack_state state, const struct stack *user)
{
	if (!user && !note_hosts(table, list, count))
		return NULL;
	if (!user && !table->shows_native)
		count = hide_interpreters(table, list, count);
	return intern_stack(table, list, count, state, user);
}

const struct stack *stacks_copy(struct stacks *table, struct processes *processes,
				struct process *process, const struct stack *stack)
{
	struct frame_list list;

	for (uint32_t i = 0; i < stack->count; i++) {
		const struct frame *old = stack->frames[i];
		struct module *module =
			old->module ? processes_module(processes, &old->module->id) : NULL;
		struct frame *frame =
			module || !old->module
				? stacks_frame(table, process, module, old->offset, old->is_exact)
				: NULL;

		if (frame && old->location_count && !frame->location_count)
			frame = stacks_name(
				table, process, frame,
				&(struct name_event){ .locations = old->locations,
						      .location_count = old->location_count });
		if (!(list.frames[i] = frame))
			return NULL;
	}
	return intern_stack(table, &list, stack->count, stack->state, NULL);
}

int stacks_init(struct stacks *table, struct cb_error *err)
{
	struct frame_list none;

	table->frames.value_size = sizeof(struct frame);
	table->stacks.value_size = sizeof(struct stack);
	table->empty = stacks_intern(table, &none, 0, STACK_NOT_TAKEN, NULL);
	return table->empty ? 0 : error_no_memory(err);
}

void stacks_deinit(struct stacks *table)
{
	map_deinit(&table->hosts, NULL);
	intern_deinit(&table->frames);
	intern_deinit(&table->stacks);
	intern_deinit(&table->strings);
}
