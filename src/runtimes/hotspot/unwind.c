/*
 * Crosses Java frames in a copied stack. That is needed where the reader found none: before it was
 * loaded, for a thread that slept, and for one that left no anchor, as when it is interrupted.
 */
#include "runtimes/hotspot/jvm.h"

/* DWARF's numbers. The interpreter keeps its bytecode pointer in r13, and its locals' in r14. */
#define RBP 6
#define RSP 7
#define R13 13
#define R14 14

#define MAX_PROLOGUE_BYTES 64
#define FAR_CALL_BYTES 13

/* On a method's way in and out, fp is another frame's, which the other two registers give away. */
static bool cross_interrupted_interpreter(struct hotspot_memory *memory, struct hotspot_cursor *at,
					  struct runtime_frame *frame)
{
	struct runtime_process *process = memory->process;
	const struct hotspot_layout *vm = jvm_layout(process);
	const struct jvm *jvm = process->state;
	uint64_t fp = at->fp, bytecode = 0, locals = 0;
	uint64_t saved_locals = peek_stack(memory, fp + LOCALS_SLOT);
	uint64_t constant =
		peek_word(process, peek_stack(memory, fp + METHOD_SLOT) + vm->const_method);

	frame_get(memory->stack, R13, &bytecode);
	frame_get(memory->stack, R14, &locals);
	if (bytecode - constant - vm->const_method_bytes >=
	    process_u16(process, constant + jvm->facts.const_code_size)) {
		/* Newer versions save the locals' address in words from fp. */
		if (locals != saved_locals && locals != fp + 8 * saved_locals)
			return false;
		bytecode = 0;
	}
	return cross_interpreted(memory, vm, at, bytecode, frame);
}

/* Crosses a frame that has `bytes` below its return address. */
static bool cross_partial(struct hotspot_memory *memory, struct hotspot_cursor *at, uint64_t bytes,
			  bool has_saved_fp)
{
	at->sp += bytes + 8;
	at->pc = peek_stack(memory, at->sp - 8);
	if (has_saved_fp)
		at->fp = peek_stack(memory, at->sp - 16);
	return true;
}

static bool take_bytes(struct cursor *in, const char *bytes)
{
	size_t size = strlen(bytes);

	return cursor_left(in) >= size && !memcmp(in->bytes + in->position, bytes, size) &&
	       cursor_take(in, size);
}

/* Follows the prologue from the method's entry to the pc. */
static bool cross_prologue(struct hotspot_memory *memory, struct hotspot_cursor *at, uint64_t entry)
{
	uint8_t code[MAX_PROLOGUE_BYTES];
	struct cursor in = cursor_over(code, at->pc - entry, 0, false);
	bool has_saved_fp = false;
	uint64_t bytes = 0;

	if (in.size > sizeof(code) || !process_read(memory->process, entry, code, sizeof(code)))
		return false;
	while (cursor_left(&in)) {
		if (take_bytes(&in, "\x89\x84\x24")) { /* mov [rsp - N], eax, to probe the stack */
			cursor_u32(&in);
		} else if (take_bytes(&in, "\x55")) { /* push rbp */
			bytes += 8;
			has_saved_fp = true;
		} else if (take_bytes(&in, "\x48\x83\xec")) { /* sub rsp, N */
			bytes += cursor_u8(&in);
		} else if (take_bytes(&in, "\x48\x81\xec")) {
			bytes += cursor_u32(&in);
		} else if (!take_bytes(&in, "\x48\x8b\xec")) { /* mov rbp, rsp */
			break;
		}
	}
	/* The rest of a prologue leaves sp alone, and may save rbp but does not change it. */
	return (!cursor_left(&in) || bytes > 8) && cross_partial(memory, at, bytes, has_saved_fp);
}

static bool cross_interrupted_method(struct hotspot_memory *memory, struct hotspot_cursor *at)
{
	const struct hotspot_layout *vm = jvm_layout(memory->process);
	const struct jvm *jvm = memory->process->state;
	uint64_t code = at->blob + blob_offset(vm, at, vm->blob_code);
	uint64_t entry = vm->has_offsets
				 ? code + (uint16_t)blob_u32(vm, at, jvm->facts.verified_entry)
				 : at->blob + blob_offset(vm, at, jvm->facts.verified_entry);
	int16_t complete = (int16_t)blob_u32(vm, at, vm->blob_frame_complete);

	if (is_in_body(memory, vm, at))
		return cross_blob(memory, vm, at, &(struct runtime_frame){});
	if (at->pc <= entry)
		return cross_partial(memory, at, 0, false);
	if (complete < 0 || at->pc < code + complete)
		return cross_prologue(memory, at, entry);

	bool pops_fp = (uint8_t)peek_word(memory->process, at->pc) == 0x5d;

	return cross_partial(memory, at, pops_fp ? 8 : 0, pops_fp);
}

/* Whether an address follows `call STUB`, or `mov r10, STUB; call r10`. */
static bool returns_from_blob(struct hotspot_memory *memory, const struct hotspot_cursor *at,
			      uint64_t address)
{
	const struct hotspot_layout *vm = jvm_layout(memory->process);
	uint8_t code[FAR_CALL_BYTES];
	uint64_t target = 0;
	int32_t distance;

	if (!heap_of(vm, address) ||
	    !process_read(memory->process, address - sizeof(code), code, sizeof(code)))
		return false;
	memcpy(&distance, code + sizeof(code) - 4, 4);
	if (!memcmp(code, "\x49\xba", 2) && !memcmp(code + 10, "\x41\xff\xd2", 3))
		memcpy(&target, code + 2, 8);
	else if (code[sizeof(code) - 5] == 0xe8)
		target = address + distance;
	return target - at->blob < blob_u32(vm, at, vm->blob_size);
}

/* A stub has no frame, one with a frame pointer, or one of the size that it states. */
static bool cross_stub(struct hotspot_memory *memory, struct hotspot_cursor *at)
{
	const struct hotspot_layout *vm = jvm_layout(memory->process);

	if (returns_from_blob(memory, at, peek_stack(memory, at->sp)))
		return cross_partial(memory, at, 0, false);
	if (at->fp >= at->sp && returns_from_blob(memory, at, peek_stack(memory, at->fp + 8)))
		return cross_partial(memory, at, at->fp + 8 - at->sp, true);
	return cross_blob(memory, vm, at, &(struct runtime_frame){}) &&
	       returns_from_blob(memory, at, at->pc);
}

/* Adds a run's first frame, if hotspot_step() cannot. False if its caller cannot be found. */
static bool take_first(struct hotspot_memory *memory, struct hotspot_cursor *at,
		       struct crossing *crossing)
{
	const struct hotspot_layout *vm = jvm_layout(memory->process);
	struct runtime_frame *frame = &crossing->frames[crossing->frame_count];

	*frame = (struct runtime_frame){};
	if (is_in_interpreter(vm, at->pc) && !crossing->is_exact)
		return true;
	if (is_in_interpreter(vm, at->pc) && cross_interrupted_interpreter(memory, at, frame)) {
		crossing->frame_count++;
		return true;
	}
	if (!find_blob(memory, vm, at))
		return false;
	if (!crossing->is_exact && (int32_t)blob_u32(vm, at, vm->blob_frame_size) > 0)
		return true;
	describe_blob(memory, vm, at, frame);
	frame->flags |= HOTSPOT_INTERRUPTED;
	crossing->frame_count++;
	if (is_in_interpreter(vm, at->pc))
		return false;
	return is_nmethod(vm, at) ? cross_interrupted_method(memory, at) : cross_stub(memory, at);
}

/* Adds the run that starts at the crossing's frame. Two more frames must fit. */
static void take_run(struct runtime_process *process, struct crossing *crossing, uint64_t sp)
{
	const struct hotspot_layout *vm = jvm_layout(process);
	struct hotspot_memory memory = { process, crossing->frame };
	struct hotspot_cursor at = { .pc = crossing->frame->pc, .sp = sp, .run_sp = sp };
	uint64_t fp = 0;

	frame_get(crossing->frame, RBP, &fp);
	at.fp = fp;
	if (at.pc != vm->call_stub_return && !take_first(&memory, &at, crossing))
		at.pc = 0;
	do {
		if (crossing->frame_count == MAX_RUNTIME_FRAMES - 1)
			at.pc = 0;
	} while (hotspot_step(&memory, vm, &at, &crossing->frames[crossing->frame_count++]));
}

/* The end of the run with this number, or NULL. */
static const struct runtime_frame *find_run_end(const struct crossing *crossing, uint32_t run)
{
	for (uint32_t i = 0; i < crossing->frame_count; i++)
		if (crossing->frames[i].flags == HOTSPOT_RUN_END && run-- == 0)
			return &crossing->frames[i];
	return NULL;
}

enum frame_answer jvm_cross(struct runtime_process *process, struct crossing *crossing)
{
	const struct hotspot_layout *vm = jvm_layout(process);
	uint32_t run = 0;
	uint64_t sp = 0;

	/* In code that we cannot read, rbp is any register: following it would skip frames. */
	if (!jvm_read_layout(process))
		return crossing->mapping->module->is_anonymous && process->layout.sees_frames
			       ? ANSWER_STOP
			       : ANSWER_NATIVE;
	if (!heap_of(vm, crossing->frame->pc))
		return ANSWER_NATIVE;
	frame_get(crossing->frame, RSP, &sp);
	for (uint32_t i = 0; i < crossing->native_count; i++)
		run += heap_of(vm, crossing->native[i]) != NULL;
	if (!find_run_end(crossing, run) && crossing->frame_count + 2 <= MAX_RUNTIME_FRAMES)
		take_run(process, crossing, sp);

	const struct runtime_frame *end = find_run_end(crossing, run);

	if (!end || !end->code || sp + ANCHOR_SLACK_BYTES < end->extra)
		return ANSWER_STOP;
	frame_set(crossing->frame, RBP, end->code);
	return ANSWER_FRAME_POINTER;
}
