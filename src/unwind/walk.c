#include "unwind/walk.h"

#define X86_CALL_BYTES 7 /* the longest that compilers emit */
#define NULL_PAGE_BYTES 4096
#define MAX_STARTER_FRAME_BYTES 64

/* The frame that the walk is at. */
struct position {
	struct snapshot frame;
	const struct machine *machine;
	const struct mapping *mapping;
	struct unwind_file *file; /* NULL in JIT code */
	uint64_t offset;	  /* that its rule is looked up by */
	bool is_exact;
};

static bool cross_plain(const struct position *at, const struct frame_rule *rule,
			struct snapshot *caller)
{
	const struct machine *machine = at->machine;
	uint64_t cfa, sp, value;

	if (!frame_get(&at->frame, rule->cfa_register, &cfa) ||
	    !frame_get(&at->frame, machine->sp, &sp))
		return false;
	cfa += rule->cfa_offset;
	frame_set(caller, machine->sp, cfa);
	for (size_t i = 0; i < machine->preserved_count; i++)
		if (rule->saved_at[i] ? frame_load(&at->frame, cfa + rule->saved_at[i], &value)
				      : frame_get(&at->frame, machine->preserved[i], &value))
			frame_set(caller, machine->preserved[i], value);
	if (!rule->return_offset)
		return machine->has_link_register &&
		       frame_get(&at->frame, machine->return_column, &caller->pc);
	return cfa > sp && frame_load(&at->frame, cfa + rule->return_offset, &caller->pc);
}

static bool cross_signal(const struct position *at, struct snapshot *caller)
{
	const struct machine *machine = at->machine;
	uint64_t sp, value;

	if (!frame_get(&at->frame, machine->sp, &sp))
		return false;
	for (size_t number = 0; number < SNAPSHOT_REGISTERS; number++)
		if (machine->signal_offsets[number] &&
		    frame_load(&at->frame, sp + machine->signal_offsets[number], &value))
			frame_set(caller, number, value);
	return frame_load(&at->frame, sp + machine->signal_pc_offset, &caller->pc);
}

static struct snapshot blank_caller(const struct snapshot *frame)
{
	struct snapshot caller = *frame;

	caller.known_registers = 0;
	return caller;
}

enum call_site {
	NO_CALL,
	INDIRECT_CALL,
	DIRECT_CALL
};

/* `code` ends at the return address. */
static enum call_site x86_call_site(const uint8_t code[X86_CALL_BYTES], int64_t *displacement)
{
	int32_t relative;

	memcpy(&relative, code + X86_CALL_BYTES - 4, 4);
	*displacement = relative;
	if (code[X86_CALL_BYTES - 5] == 0xe8)
		return DIRECT_CALL;
	for (size_t length = 2; length <= X86_CALL_BYTES; length++)
		if (code[X86_CALL_BYTES - length] == 0xff &&
		    (code[X86_CALL_BYTES - length + 1] & 0x38) == 0x10)
			return INDIRECT_CALL;
	return NO_CALL;
}

static enum call_site arm64_call_site(const uint8_t code[X86_CALL_BYTES], int64_t *displacement)
{
	uint32_t instruction;

	memcpy(&instruction, code + X86_CALL_BYTES - 4, 4);
	*displacement = (int32_t)(instruction << 6) / 16 - 4;
	if (instruction >> 26 == 0x25) /* bl */
		return DIRECT_CALL;
	return (instruction & 0xfeff0000) == 0xd63f0000 ? INDIRECT_CALL : NO_CALL; /* blr, blraa */
}

/* What a supposed return address comes after. */
struct return_site {
	const struct mapping *mapping;
	struct unwind_file *file; /* NULL in JIT code, where any address counts as after a call */
	uint64_t offset;
	enum call_site call;
	int64_t displacement;
};

static struct return_site inspect_return(struct walk *walk, const struct position *at,
					 uint64_t address)
{
	struct return_site site = { process_mapping(walk->process, address - 1) };
	struct unwind_file *file = unwinder_file(walk->unwinder, walk->process, site.mapping);
	uint8_t bytes[X86_CALL_BYTES];

	if (!site.mapping)
		return site;
	if (!file || !file->cached.binary) {
		if (!file || file->cached.error == -ENOEXEC)
			site.call = INDIRECT_CALL;
		return site;
	}
	site.file = file;
	site.offset = mapping_offset(site.mapping, address);
	if (site.offset >= sizeof(bytes) &&
	    binary_read(file->cached.binary, site.offset - sizeof(bytes), bytes, sizeof(bytes)))
		site.call = at->machine->has_link_register
				    ? arm64_call_site(bytes, &site.displacement)
				    : x86_call_site(bytes, &site.displacement);
	return site;
}

/*
 * Whether a return address found through the frame pointer can be this frame's. It must follow a
 * call. If that call is of a function with an unwind entry, the frame pointer is that
 * function's, and ours keeps none: going on would skip frames.
 */
static bool is_plausible_return(struct walk *walk, const struct position *at, uint64_t address)
{
	struct return_site site = inspect_return(walk, at, address);

	/* A call into another file goes through a stub, which says nothing. */
	if (site.call != DIRECT_CALL || site.mapping->module != at->mapping->module)
		return site.call != NO_CALL;

	struct frame_rule callee = unwinder_rule(walk->unwinder, site.file, at->machine,
						 site.offset + site.displacement, true);

	return callee.kind == FRAME_UNDESCRIBED || callee.is_inferred;
}

/*
 * The function that calls main, or a thread's own, never returns, so its code tells nothing. Its
 * frame is small, and the first return address above it is in the thread's entry code.
 */
static bool try_entry_caller(struct walk *walk, const struct position *at, struct frame_rule *rule)
{
	struct frame_rule guess = { .kind = FRAME_PLAIN,
				    .cfa_register = at->machine->sp,
				    .return_offset = -8 };
	struct snapshot caller = blank_caller(&at->frame);

	if (at->machine != machine_for(ABI_X86_64) || at->is_exact || !walk->frame_count)
		return false;
	for (guess.cfa_offset = 16;
	     guess.cfa_offset <= MAX_STARTER_FRAME_BYTES && cross_plain(at, &guess, &caller);
	     guess.cfa_offset += 16) {
		struct return_site site = inspect_return(walk, at, caller.pc);

		if (site.call == NO_CALL)
			continue;
		if (unwinder_rule(walk->unwinder, site.file, at->machine, site.offset - 1, false)
			    .kind != FRAME_END)
			return false;
		*rule = guess;
		return true;
	}
	return false;
}

/* False if the copy is too short to tell. */
static bool try_frame_pointer(struct walk *walk, const struct position *at, struct frame_rule *rule)
{
	struct frame_rule guess = frame_pointer_rule(at->machine);
	struct snapshot caller = blank_caller(&at->frame);

	rule->kind = FRAME_STOP;
	/* A leaf may have no frame, and an interrupted function none yet. */
	if (at->is_exact || !walk->frame_count)
		return true;
	if (!cross_plain(at, &guess, &caller))
		return false;
	if (is_plausible_return(walk, at, caller.pc & at->machine->address_mask))
		*rule = guess;
	return true;
}

/* Decides on code that no table covers. False if the copy is too short to tell. */
static bool guess_rule(struct walk *walk, const struct position *at, struct frame_rule *rule)
{
	struct snapshot caller = blank_caller(&at->frame);

	if (rule->is_inferred) {
		if (!cross_plain(at, rule, &caller)) {
			rule->kind = FRAME_STOP;
			return false;
		}
		if (inspect_return(walk, at, caller.pc & at->machine->address_mask).call != NO_CALL)
			return true;
	}
	return try_entry_caller(walk, at, rule) || try_frame_pointer(walk, at, rule);
}

static struct frame_rule find_rule(struct walk *walk, const struct position *at)
{
	struct frame_rule rule = at->mapping->module->is_anonymous
					 ? frame_pointer_rule(at->machine)
					 : unwinder_rule(walk->unwinder, at->file, at->machine,
							 at->offset, at->is_exact);
	bool is_decided = (rule.kind != FRAME_UNDESCRIBED && !rule.is_inferred) ||
			  guess_rule(walk, at, &rule);

	if (is_decided && walk->used && at->file)
		walk->used(walk->context, at->file, at->machine, at->offset, at->is_exact, &rule);
	return rule;
}

/* Moves the frame's sp to its caller's stack. cross_to_other_stack() in BPF does the same. */
static bool switch_stack(struct go_position *go, struct position *at, const struct frame_rule *rule)
{
	uint64_t sp, other = 0;

	if (!frame_get(&at->frame, at->machine->sp, &sp))
		return false;
	switch (rule->stack_switch) {
	case SWITCH_TO_SLOT:
		frame_load(&at->frame, sp + rule->slot_offset, &other);
		break;
	case SWITCH_TO_FP:
		frame_get(&at->frame, at->machine->preserved[0], &other);
		break;
	case SWITCH_TO_SYSTEM:
		go->sp = sp + rule->cfa_offset;
		other = go->system_sp;
		go->system_sp = 0;
		frame_load(&at->frame, other + rule->slot_offset, &go->system_sp);
		break;
	case SWITCH_NEVER:
		go->is_in_scheduler = true;
		return true;
	default:
		other = go->sp;
		go->sp = 0;
	}
	frame_set(&at->frame, at->machine->sp, other);
	return other;
}

/* The function that needs a larger stack has not made its frame yet. */
static bool resume_grower(const struct go_position *go, const struct position *at,
			  struct snapshot *caller)
{
	frame_set(caller, at->machine->sp, at->frame.registers[at->machine->sp]);
	if (at->machine->has_link_register)
		frame_set(caller, at->machine->return_column, go->link);
	caller->pc = go->pc;
	return true;
}

/* A call through a null pointer faults at its target, with its return address still in place. */
static bool cross_null_call(struct walk *walk, struct position *at)
{
	const struct machine *machine = at->machine;
	int16_t pushed = machine->has_link_register ? 0 : machine->word_bytes;
	struct frame_rule rule = { .kind = FRAME_PLAIN,
				   .cfa_register = machine->sp,
				   .cfa_offset = pushed,
				   .return_offset = -pushed };
	struct snapshot caller = blank_caller(&at->frame);

	if (!at->is_exact || !walk->frame_count || at->frame.pc >= NULL_PAGE_BYTES ||
	    !cross_plain(at, &rule, &caller))
		return false;
	caller.pc &= machine->address_mask;
	at->frame = caller;
	at->is_exact = false;
	return inspect_return(walk, at, caller.pc).call != NO_CALL;
}

static bool cross(struct walk *walk, struct position *at, const struct frame_rule *rule)
{
	struct snapshot caller = blank_caller(&at->frame);
	bool crossed = false;

	if (rule->stack_switch && !switch_stack(&walk->go, at, rule))
		return false;
	if (rule->stack_switch == SWITCH_TO_GROWER) {
		crossed = resume_grower(&walk->go, at, &caller);
	} else if (rule->kind == FRAME_PLAIN) {
		crossed = cross_plain(at, rule, &caller);
	} else if (rule->kind == FRAME_SIGNAL) {
		crossed = cross_signal(at, &caller);
	} else if (rule->kind == FRAME_COMPLEX) {
		struct tables *tables = unwinder_tables(walk->unwinder, at->file);

		crossed = tables &&
			  tables_cross(tables, at->offset, at->is_exact, &at->frame, &caller);
	}
	caller.pc &= at->machine->address_mask;
	at->frame = caller;
	at->is_exact = rule->is_signal;
	return crossed;
}

enum stack_state walk_snapshot(struct walk *walk, const struct snapshot *snapshot, bool is_exact)
{
	struct position at = { .frame = *snapshot,
			       .machine = machine_for(snapshot->abi),
			       .is_exact = is_exact };

	while (walk->frame_count < MAX_USER_FRAMES) {
		uint64_t address = at.frame.pc - !at.is_exact;

		at.mapping = at.machine ? process_mapping(walk->process, address) : NULL;
		if (!at.mapping && at.machine && cross_null_call(walk, &at))
			continue;
		if (!at.mapping) {
			/* Only the leaf is known to be a frame even outside any code. */
			if (!walk->frame_count && at.frame.pc)
				walk->frames[walk->frame_count++] = at.frame.pc;
			break;
		}
		at.file = unwinder_file(walk->unwinder, walk->process, at.mapping);
		at.offset = address - at.mapping->start + at.mapping->file_offset;

		struct frame_rule rule;

		if (!walk->guide.find_rule ||
		    !walk->guide.find_rule(walk->guide.context, walk, at.mapping, &at.frame,
					   at.is_exact, &rule))
			rule = find_rule(walk, &at);

		bool is_shifted = walk->frame_count && (at.is_exact || rule.is_signal);

		walk->frames[walk->frame_count++] = at.frame.pc + is_shifted;
		/* A preempted goroutine enters the scheduler through morestack. */
		if (rule.kind == FRAME_END ||
		    (rule.stack_switch == SWITCH_TO_GROWER && walk->go.is_in_scheduler))
			return STACK_COMPLETE;
		if (!cross(walk, &at, &rule))
			break;
	}
	return STACK_INCOMPLETE;
}
