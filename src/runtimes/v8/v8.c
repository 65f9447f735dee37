/* JavaScript's frames, in Node. */
#include "base/numbers.h"
#include "runtimes/v8/engine.h"
#include "unwind/machine.h"

#define MAX_CACHED_BYTES (16 * MIB)
#define RBP 6
#define RSP 7

static bool attach(struct runtime_process *process, const struct exports *exports, uint64_t bias)
{
	process->state = calloc(1, sizeof(struct engine));
	process->layout.sees_frames = true;
	process->is_ready = process->state && engine_read_layout(process, exports, bias);
	return process->is_ready;
}

static void forget_sites(struct engine *engine)
{
	map_deinit(&engine->sites, free);
	map_deinit(&engine->functions, NULL);
	v8_forget_scripts(engine);
	intern_deinit(&engine->strings);
	engine->cached_bytes = 0;
}

static void detach(struct runtime_process *process)
{
	struct engine *engine = process->state;

	if (!engine)
		return;
	forget_sites(engine);
	binary_unref(engine->binary);
	free(engine);
}

static bool is_v8_code(struct runtime_process *process, const struct mapping *mapping, uint64_t pc)
{
	return mapping && (mapping->module->is_anonymous ||
			   is_v8_builtin(engine_layout(process), pc, mapping->file_offset,
					 mapping->end - mapping->start));
}

/* ---- Frames in a copied stack ---- */

/*
 * The copy refers to a closure that the collector may have moved since, and another may be in its
 * place. Code and bytecode move seldom, and say whether it is still the frame's, or whose it is.
 */
static void describe_late(struct runtime_process *process, struct crossing *crossing,
			  const struct v8_slots *slots, uint64_t frame_bytes)
{
	const struct engine *engine = process->state;
	const struct v8_layout *layout = engine_layout(process);
	struct runtime_frame *frame = &crossing->frames[crossing->frame_count++];
	uint64_t pc = crossing->frame->pc;
	bool is_in_heap = crossing->mapping->module->is_anonymous;
	struct v8_function function = {};

	v8_describe(process, layout, slots, is_in_heap ? pc : 0, frame_bytes, &function, frame);
	frame->flags = crossing->native_count;

	uint64_t bytecode = v8_bytecode_of(process, frame->code);

	if (bytecode ? bytecode == slots->bytecode : !is_in_heap && !frame->position)
		return;

	/* Only the interpreter's and baseline frames keep their bytecode in that slot. */
	uint64_t code = is_in_heap ? v8_find_code(process, pc).object : 0;
	uint64_t optimised = code ? v8_optimised_function(process, code) : 0;
	uint64_t seen = (uintptr_t)map_get(&engine->functions, slots->bytecode);
	bool is_builtin =
		!bytecode && v8_type(process, frame->code) == engine->constants.shared_type;
	bool has_bytecode =
		(is_in_heap ? code && !optimised : engine->is_above_v8 && !is_builtin) &&
		frame_bytes >= sizeof(*slots) && seen && slots->bytecode &&
		v8_bytecode_of(process, seen) == slots->bytecode;

	frame->code = has_bytecode ? seen : optimised;
	frame->position = has_bytecode && is_small_integer(slots->bytecode_offset)
				  ? slots->bytecode_offset >> 32
				  : 0;
	frame->extra =
		frame->extra >> 32 << 32 | function_check(process, layout, frame->code, &function);
}

static enum frame_answer look_at_frame(struct runtime_process *process, struct crossing *crossing)
{
	uint32_t count = crossing->frame_count;
	uint64_t words[sizeof(struct v8_slots) / 8] = {}, fp = 0, sp = 0;
	struct v8_slots slots;

	if (!is_v8_code(process, crossing->mapping, crossing->frame->pc))
		return ANSWER_NATIVE;
	/* The reader may have seen this frame before the kernel's walk stopped. */
	if (count && crossing->frames[count - 1].flags >= crossing->native_count)
		return ANSWER_FRAME_POINTER;
	if (count == MAX_RUNTIME_FRAMES || !frame_get(crossing->frame, RBP, &fp) ||
	    !frame_get(crossing->frame, RSP, &sp) || fp < sp)
		return ANSWER_STOP;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		frame_load(crossing->frame, fp - sizeof(words) + 8 * i, &words[i]);
	memcpy(&slots, words, sizeof(slots));
	if (runs_function(&slots, fp - sp))
		describe_late(process, crossing, &slots, fp - sp);
	return ANSWER_FRAME_POINTER;
}

static enum frame_answer cross(struct runtime_process *process, struct crossing *crossing)
{
	struct engine *engine = process->state;

	if (!engine)
		return ANSWER_NATIVE;
	engine->is_above_v8 &= crossing->native_count && !crossing->is_exact;

	enum frame_answer answer = look_at_frame(process, crossing);

	engine->is_above_v8 = answer == ANSWER_FRAME_POINTER;
	return answer;
}

/* ---- Names ---- */

/* How a frame came to be on the stack. */
struct stop {
	uint64_t pc;
	bool is_in_heap;
	bool is_exact;
	bool called_v8; /* so the interpreter has saved its offset */
};

/* False if inlined functions may be missing. */
static bool find_places(struct runtime_process *process, const struct runtime_frame *frame,
			const struct stop *stop, struct v8_places *places)
{
	const struct engine *engine = process->state;
	struct v8_code code =
		stop->is_in_heap ? v8_find_code(process, stop->pc) : (struct v8_code){};
	uint32_t first_offset = engine->constants.bytecode_start - V8_TAG;

	*places = (struct v8_places){ 1, { { frame->code, -1 } } };
	/* An optimised loop takes over the interpreter's frame, with the offset that is in it. */
	if (frame->position && !(code.object && v8_optimised_function(process, code.object))) {
		if (stop->called_v8)
			places->all[0].position =
				v8_position(process, frame->code, frame->position - first_offset);
		return true;
	}
	if (code.object && code_check(process, stop->pc) == frame->extra >> 32)
		return v8_place_code(process, code, stop->pc, stop->is_exact, places);
	/* Its code is gone, or it is a builtin's. */
	return !stop->is_in_heap || stop->is_exact || !v8_bytecode_of(process, frame->code);
}

static bool is_in_place(struct runtime_process *process, const struct runtime_frame *frame)
{
	const struct engine *engine = process->state;

	return v8_type(process, frame->code) == engine->constants.shared_type &&
	       function_check(process, engine_layout(process), frame->code,
			      &(struct v8_function){}) == (uint32_t)frame->extra;
}

/* NULL if the function has moved or is gone. */
static const struct js_site *find_site(struct runtime_process *process,
				       const struct runtime_frame *frame, const struct stop *stop)
{
	struct engine *engine = process->state;
	uint64_t position = (uint64_t)frame->position << 2 | stop->is_exact << 1 | stop->called_v8;
	uint64_t key = mix(mix(mix(mix(frame->code, 0), frame->extra), stop->pc), position);
	struct js_site *site = map_get(&engine->sites, key);
	struct source_location locations[MAX_INLINED];
	struct v8_places places;

	/* A recorder that is behind meets many that have, and must not search for their code. */
	if (site || !frame->code || !is_in_place(process, frame))
		return site;

	bool has_inlined = find_places(process, frame, stop, &places);

	for (size_t i = 0; i < places.count; i++)
		if (!v8_read_function(process, places.all[i].shared, places.all[i].position,
				      &locations[i]))
			return NULL;

	size_t bytes = places.count * sizeof(*locations);

	if (!is_in_place(process, frame) ||
	    !(site = map_add_zeroed(&engine->sites, key, sizeof(*site) + bytes)))
		return NULL;
	*site = (struct js_site){ places.count, !has_inlined };
	memcpy(site->frames, locations, bytes);
	/* Out of memory, only a moved closure would be the worse for it. */
	map_put(&engine->functions, v8_bytecode_of(process, frame->code),
		(void *)(uintptr_t)frame->code);
	engine->cached_bytes += bytes + 96;
	return site;
}

static void merge(struct runtime_process *process, const struct unmerged_stack *in,
		  struct merged_stack *out)
{
	struct engine *engine = process->state;
	uint32_t next = engine ? 0 : in->frame_count;
	bool called_v8 = false;

	for (uint32_t i = 0; i < in->native_count; i++) {
		uint64_t pc = in->native[i];
		const struct mapping *mapping = process_mapping(in->mappings, pc);

		if (next < in->frame_count && in->frames[next].flags == i) {
			struct stop stop = { pc, mapping && mapping->module->is_anonymous,
					     !i && in->leaf_is_exact, called_v8 };

			if (engine->cached_bytes > MAX_CACHED_BYTES)
				forget_sites(engine);

			const struct js_site *site = find_site(process, &in->frames[next++], &stop);

			for (size_t j = 0; site && j < site->count; j++)
				merged_add_source(out, &site->frames[j]);
			if (!site)
				merged_add_unknown(out);
			out->is_cut |= site && site->lacks_inlined;
		}
		merged_add_native(out, pc);
		called_v8 = is_v8_code(process, mapping, pc);
	}
}

const struct runtime v8_runtime = {
	.kind = RUNTIME_V8,
	.language = LANGUAGE_JAVASCRIPT,
	.marker = "v8dbg_off_fp_function",
	.attach = attach,
	.cross = cross,
	.merge = merge,
	.detach = detach,
};
