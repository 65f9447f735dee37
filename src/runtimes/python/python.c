/* CPython: names the frames that bpf/readers/python.h finds, and places them among native ones. */

#include <unistr.h>

#include "base/numbers.h"
#include "runtimes/python/layout.h"
#include "runtimes/python/lines.h"
#include "runtimes/runtime.h"

#define MAX_LINES_BYTES (4 * MIB - 1)
#define UNKNOWN_FUNCTION "[unknown Python function]"

/* The reader, run here. */
struct reading {
	struct runtime_walk walk;
	struct runtime_process *process;
};

static bool read_memory(struct runtime_walk *walk, void *to, __u64 size, __u64 from)
{
	return process_read(((struct reading *)walk)->process, from, to, size);
}

#include "bpf/readers/python_frames.h"

GLOBAL __u64 recall_contents(struct runtime_walk *walk, const struct python_layout *layout,
			     struct python_buffers *buffers)
{
	return walk && layout && buffers ? hash_contents(walk, layout, buffers) : 0;
}

static struct python_layout *layout_of(struct runtime_process *process)
{
	_Static_assert(sizeof(struct python_layout) <= sizeof(process->layout.words), "layout");
	return (struct python_layout *)process->layout.words;
}

static bool attach(struct runtime_process *process, const struct exports *exports, uint64_t bias)
{
	process->is_ready = python_find_layout(exports, bias, layout_of(process));
	return process->is_ready;
}

static uint32_t read_sleeper(struct runtime_process *process, uint64_t thread_pointer,
			     struct runtime_frame frames[MAX_RUNTIME_FRAMES])
{
	struct reading reading = { { .thread_pointer = thread_pointer }, process };
	struct runtime_walk *walk = &reading.walk;
	struct python_layout *layout = layout_of(process);
	struct python_buffers buffers = {};
	uint32_t slot = 0;

	while (slot < KEY_SLOTS && !read_thread_state(walk, layout, &buffers, slot))
		slot++;
	if (slot < KEY_SLOTS &&
	    begin_frames(walk, layout, word_at(buffers.header, layout->thread.frame)))
		while (walk->frame_count < MAX_RUNTIME_FRAMES && take_frame(walk, layout, &buffers))
			;
	memcpy(frames, walk->frames, walk->frame_count * sizeof(*frames));
	return walk->frame_count;
}

static bool loop_has(const struct python_layout *layout, uint64_t address)
{
	return address - layout->loop[0].start < layout->loop[0].size ||
	       address - layout->loop[1].start < layout->loop[1].size;
}

static bool find_trampoline_rule(void *context, const struct walk *walk,
				 const struct mapping *mapping, struct snapshot *frame,
				 bool is_exact, struct frame_rule *rule)
{
	const struct machine *machine = machine_for(frame->abi);
	uint32_t code, bytes = 0;

	if (frame->abi != ABI_X86_64 || !mapping->module->is_anonymous)
		return false;
	/* Where the process has ended: no other generated code calls the loop itself. */
	if (process_read(context, frame->pc, &code, sizeof(code)))
		bytes = trampoline_frame_bytes(code);
	else if (walk->frame_count && layout_of(context)->minor_version < 14 &&
		 loop_has(layout_of(context), walk->frames[walk->frame_count - 1]))
		bytes = 16;
	*rule = (struct frame_rule){ .kind = FRAME_PLAIN,
				     .cfa_register = machine->sp,
				     .cfa_offset = (int32_t)bytes,
				     .return_offset = -8 };
	return bytes;
}

/* ---- Names ---- */

static const struct python_code *checked(const struct runtime_code *code)
{
	const struct python_code *python = code ? (const void *)code->data : NULL;

	if (!code || code->bytes < sizeof(*python) || python->name.bytes > PYTHON_NAME_BYTES ||
	    python->file.bytes > PYTHON_FILE_BYTES ||
	    sizeof(*python) + python->name.bytes + python->file.bytes + python->lines.bytes >
		    code->bytes)
		return NULL;
	return python;
}

/*
 * Reads what the kernel could not: a page that was not in RAM, or a very long line table. NULL if
 * the code object has been freed since.
 */
static const struct python_code *read_code(struct runtime_process *process,
					   const struct runtime_frame *frame)
{
	const struct python_layout *layout = layout_of(process);
	struct reading reading = { .process = process };
	struct python_buffers buffers;
	struct runtime_frame wanted = *frame;
	scoped(free) struct python_code *code =
		malloc(sizeof(*code) + PYTHON_NAME_BYTES + PYTHON_FILE_BYTES + MAX_LINES_BYTES);

	/* A header that was never touched is part of the interpreter's file, and cannot change. */
	if (!frame->code_id)
		wanted.extra = read_code_header(&reading.walk, layout, buffers.header, frame->code);

	size_t bytes = code && wanted.extra ? describe_code(&reading.walk, layout, &wanted, code,
							    MAX_LINES_BYTES)
					    : 0;

	if (!bytes ||
	    read_code_header(&reading.walk, layout, buffers.header, frame->code) != wanted.extra)
		return NULL;
	code->is_final = true;
	return checked(process_keep_code(process, frame->code_id, code, bytes));
}

static uint32_t line_in(struct runtime_process *process, const struct python_code *code,
			const struct runtime_frame *frame)
{
	struct python_lines lines = { layout_of(process)->minor_version, code->first_line,
				      code->data + code->name.bytes + code->file.bytes,
				      code->lines.bytes, code->lines.is_cut };

	return python_line(&lines, frame->position);
}

static const struct python_code *find_code(struct runtime_process *process,
					   const struct runtime_frame *frame)
{
	const struct python_code *code =
		frame->code_id ? checked(process_code(process, frame->code_id)) : NULL;

	if (code && (code->is_final || (!code->name.is_cut && !code->file.is_cut &&
					line_in(process, code, frame) != LINE_BEYOND_CUT)))
		return code;
	return read_code(process, frame)
		       ?: (frame->code_id ? checked(process_code(process, frame->code_id)) : NULL);
}

/* `out` has room for twice the bytes, and a NUL. */
static void to_utf8(const uint8_t *characters, struct python_text text, char *out)
{
	for (size_t at = 0; text.width && text.width <= 4 && at + text.width <= text.bytes;
	     at += text.width) {
		uint32_t character = 0;

		memcpy(&character, characters + at, text.width);

		int bytes = u8_uctomb((uint8_t *)out, character, 4);

		/* This is how Python keeps the bytes of a file's name that are not UTF-8. */
		if (character >= 0xdc80 && character <= 0xdcff)
			*out++ = (char)character;
		else if (character && bytes > 0)
			out += bytes;
		else
			*out++ = '?';
	}
	*out = '\0';
}

static void add_frame(struct runtime_process *process, const struct runtime_frame *frame,
		      struct merged_stack *out)
{
	char name[2 * PYTHON_NAME_BYTES + 1] = "", file[2 * PYTHON_FILE_BYTES + 1] = "";
	const struct python_code *code = find_code(process, frame);
	uint32_t line = code ? line_in(process, code, frame) : 0;

	if (code) {
		to_utf8(code->data, code->name, name);
		to_utf8(code->data + code->name.bytes, code->file, file);
	}
	/* From 3.13 the interpreter puts a frame of its own around a call of __init__. */
	if (strcmp(name, "__init__") == 0 && strcmp(file, "__init__") == 0)
		return;
	out->lacks_names |= !code;
	out->is_cut |= !*name;
	merged_add_source(out, &(struct source_location){ *name ? name : UNKNOWN_FUNCTION, file,
							  line == LINE_BEYOND_CUT ? 0 : line });
}

/* ---- Order ---- */

static bool is_in_loop(const struct python_layout *layout, const struct unmerged_stack *in,
		       uint32_t index)
{
	return loop_has(layout, in->native[index] - (index || !in->leaf_is_exact));
}

static bool runs_in_greenlet(const struct unmerged_stack *in)
{
	for (uint32_t i = 0; i < in->native_count; i++) {
		const struct mapping *mapping = process_mapping(in->mappings, in->native[i]);

		if (mapping && strstr(mapping->module->id.path, "/_greenlet."))
			return true;
	}
	return false;
}

static bool reaches_outermost(const struct unmerged_stack *in)
{
	return in->frame_count && in->frames[in->frame_count - 1].flags & PYTHON_OUTERMOST;
}

/*
 * Each native call of the loop runs the Python frames up to the next entry frame. There can be more
 * calls than entries: a sample may hit one that has not linked its frame yet, and a greenlet's
 * native stack goes on into the stack that started it. Returns how many of the first to pass over.
 */
static uint32_t idle_loops(const struct unmerged_stack *in, uint32_t loop_count)
{
	uint32_t entry_count = 0;

	for (uint32_t i = 0; i < in->frame_count; i++)
		entry_count += !!(in->frames[i].flags & PYTHON_ENTRY);
	if (loop_count <= entry_count || !reaches_outermost(in) || runs_in_greenlet(in))
		return 0;
	return loop_count - entry_count;
}

/* Adds the frames from `next` on: all, or up to an entry frame. Returns the index after them. */
static uint32_t add_frames(struct runtime_process *process, const struct unmerged_stack *in,
			   uint32_t next, bool takes_all, struct merged_stack *out)
{
	while (next < in->frame_count) {
		const struct runtime_frame *frame = &in->frames[next++];

		if (!(frame->flags & PYTHON_SHIM))
			add_frame(process, frame, out);
		if (frame->flags & PYTHON_ENTRY && !takes_all)
			break;
	}
	return next;
}

static void merge(struct runtime_process *process, const struct unmerged_stack *given,
		  struct merged_stack *out)
{
	const struct python_layout *layout = layout_of(process);
	struct unmerged_stack in = *given;
	uint32_t loop_count = 0, loops_seen = 0, next = 0;

	for (uint32_t i = 0; i < in.native_count; i++)
		loop_count += is_in_loop(layout, &in, i);
	/* An interrupted thread may be half way through linking a frame. */
	if (in.leaf_is_exact && !reaches_outermost(&in) && in.frame_count < MAX_RUNTIME_FRAMES)
		in.frame_count = 0;

	uint32_t idle_count = idle_loops(&in, loop_count);

	for (uint32_t i = 0; i < in.native_count; i++) {
		if (is_in_loop(layout, &in, i) && ++loops_seen > idle_count)
			next = add_frames(process, &in, next,
					  in.is_whole && loops_seen == loop_count, out);
		merged_add_native(out, in.native[i]);
	}
	/* The Python frames are known even where the native walk stopped short of them. */
	if (!in.is_whole)
		add_frames(process, &in, next, true, out);
	out->is_cut |= given->frame_count && !reaches_outermost(&in);
}

const struct runtime python_runtime = {
	.kind = RUNTIME_PYTHON,
	.language = LANGUAGE_PYTHON,
	.marker = PYTHON_LOOP,
	.program_prefix = "python",
	.attach = attach,
	.read_sleeper = read_sleeper,
	.find_rule = find_trampoline_rule,
	.merge = merge,
};
