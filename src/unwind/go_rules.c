#include "unwind/go_rules.h"

#include <string.h>

#include "base/numbers.h"

#define X86_64_R12 12
#define CLONE_CODE_BYTES 256
/* Of a function in assembly that has a frame and no check for room on the stack: */
#define PROLOGUE_BYTES 20
#define EPILOGUE_BYTES 8

/* The runtime's functions whose frames the table does not describe, or describes misleadingly. */
enum role {
	ORDINARY,
	SCHEDULER_ENTRY, /* starts the scheduler's stack afresh, and never returns */
	THREAD_START,	 /* runs in the parent up to its syscall, and then in the child */
	SIGNAL_ENTRY,	 /* marked as a top frame, but the kernel's signal frame is above it */
	INJECTED,	 /* a signal handler made it look as if the interrupted code called it */
	VFORK,		 /* keeps its return address in a register during the syscall */
	C_CALLER,	 /* moves sp to call C or the vDSO, and leaves the frame pointer behind */
	C_ENTRY,	 /* is called from C, and saves C's registers */
	SYSTEM_CALLER,	 /* calls a function on the system stack, from a goroutine */
	CGO_CALLER,	 /* the same for a C function, and also from the system stack itself */
	CGO_CALLBACK,	 /* calls a function on the goroutine's stack, from the system stack */
	STACK_GROWER,	 /* as SYSTEM_CALLER, but from a prologue */
	SCHEDULER,	 /* puts the goroutine aside or looks for another, and never returns */
};

static const struct {
	const char *name;
	enum role role;
} roles[] = {
	{ "runtime.mcall", SCHEDULER_ENTRY },
	{ "runtime.clone", THREAD_START },
	{ "runtime.sigtramp", SIGNAL_ENTRY },
	{ "runtime.asyncPreempt", INJECTED },
	{ "runtime.sigpanic", INJECTED },
	{ "runtime.debugCallV2", INJECTED },
	{ "syscall.rawVforkSyscall", VFORK },
	{ "runtime.nanotime1", C_CALLER },
	{ "runtime.walltime", C_CALLER },
	{ "runtime.vgetrandom1", C_CALLER },
	{ "time.now", C_CALLER },
	{ "runtime.callCgoMmap", C_CALLER },
	{ "runtime.callCgoMunmap", C_CALLER },
	{ "runtime.callCgoSigaction", C_CALLER },
	{ "runtime.sigfwd", C_CALLER },
	{ "crosscall2", C_ENTRY },
	{ "runtime.systemstack", SYSTEM_CALLER },
	{ "runtime.asmcgocall", CGO_CALLER },
	{ "runtime.cgocallback", CGO_CALLBACK },
	{ "runtime.morestack", STACK_GROWER },
	{ "runtime.schedule", SCHEDULER },
	{ "runtime.goschedImpl", SCHEDULER },
	{ "runtime.preemptPark", SCHEDULER },
};

struct site {
	const struct go_table *table;
	const struct binary *binary;
	const struct machine *machine;
	struct go_function function;
	uint64_t offset;
	uint64_t into_bytes; /* from the function's entry */
	int32_t frame_bytes;
	bool is_exact;
};

static const struct frame_rule stop = { .kind = FRAME_STOP };
static const struct frame_rule end = { .kind = FRAME_END };

static enum role role_of(const struct go_table *table, const struct go_function *function)
{
	char name[MAX_NAME_BYTES];

	if (go_function_name(table, function, name))
		for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
			if (strcmp(name, roles[i].name) == 0)
				return roles[i].role;
	return ORDINARY;
}

/* On x86 the return address lies above the frame. On Arm it is the frame's lowest word. */
static struct frame_rule plain_rule(const struct site *site)
{
	const struct machine *machine = site->machine;
	struct frame_rule rule = { .kind = FRAME_PLAIN, .cfa_register = machine->sp };
	int32_t most = machine->has_link_register ? INT16_MAX : INT32_MAX - machine->word_bytes;

	if (site->frame_bytes < 0 || site->frame_bytes > most)
		return stop;
	rule.cfa_offset =
		site->frame_bytes + (machine->has_link_register ? 0 : machine->word_bytes);
	rule.return_offset = machine->has_link_register ? -site->frame_bytes : -machine->word_bytes;
	/* A frame starts with the caller's frame pointer, which C code further up may need. */
	if (machine == machine_for(ABI_X86_64) && site->frame_bytes)
		rule.saved_at[0] = -16;
	return rule;
}

static struct frame_rule thread_start_rule(const struct site *site)
{
	const struct machine *machine = site->machine;
	const char *instruction = machine->word_bytes == 8 ? "\x0f\x05" : "\xcd\x80";
	size_t length = machine->has_link_register ? 4 : 2;
	uint8_t code[CLONE_CODE_BYTES];
	size_t size = min_u64(site->into_bytes + 1, sizeof(code));

	if (machine->has_link_register)
		instruction = machine->word_bytes == 8 ? "\x01\x00\x00\xd4" : "\x00\x00\x00\xef";
	if (site->is_exact ||
	    !binary_read(site->binary, site->offset - site->into_bytes, code, size))
		return stop;

	const uint8_t *syscall = memmem(code, size, instruction, length);

	if (!syscall)
		return stop;
	return syscall + length == code + site->into_bytes + 1 ? plain_rule(site) : end;
}

static struct frame_rule switching(struct frame_rule rule, enum stack_switch stack_switch,
				   uint16_t slot_offset)
{
	if (rule.kind == FRAME_PLAIN) {
		rule.stack_switch = stack_switch;
		rule.slot_offset = slot_offset;
	}
	return rule;
}

static int32_t frame_bytes_at(const struct site *site, uint64_t into_bytes)
{
	return go_function_frame_bytes(site->table, &site->function,
				       site->function.entry + into_bytes);
}

static struct frame_rule c_caller_rule(const struct site *site)
{
	struct frame_rule rule = frame_pointer_rule(site->machine);
	int32_t frame_bytes = frame_bytes_at(site, PROLOGUE_BYTES);
	bool has_moved = site->function.flags & GO_WRITES_SP ||
			 (frame_bytes > 0 && site->frame_bytes > frame_bytes);

	/* At both ends of the function sp is in place, and the frame pointer may not be. */
	if (!has_moved || (site->is_exact &&
			   (site->into_bytes < PROLOGUE_BYTES || site->frame_bytes < frame_bytes ||
			    frame_bytes_at(site, site->into_bytes + EPILOGUE_BYTES) < frame_bytes)))
		return plain_rule(site);
	if (site->machine->has_link_register) {
		if (frame_bytes <= 0 || frame_bytes > INT16_MAX - 8)
			return stop;
		/* The frame pointer is the address of the word below the frame. */
		rule.cfa_offset = frame_bytes + 8;
		rule.return_offset = -frame_bytes;
		rule.saved_at[0] = -rule.cfa_offset;
	}
	rule.cfa_register = site->machine->sp;
	return switching(rule, SWITCH_TO_FP, 0);
}

static struct frame_rule c_entry_rule(const struct site *site)
{
	const struct machine *machine = site->machine;
	struct frame_rule rule = plain_rule(site);

	if (site->is_exact || rule.kind != FRAME_PLAIN)
		return stop;
	rule.return_offset = -8;
	rule.saved_at[0] = -16;
	/* x86 pushes the others in their order. Arm stores them upwards, from the fifth word on. */
	for (int i = 1; i < machine->preserved_count; i++)
		rule.saved_at[i] =
			machine->has_link_register ? 8 * (i + 3) - site->frame_bytes : -16 - 8 * i;
	return rule;
}

#define CODE(bytes) bytes, sizeof(bytes) - 1

/* Whether the call at a site returns to these instructions. */
static bool returns_to(const struct site *site, const char *code, size_t size)
{
	uint8_t found[16];

	return binary_read(site->binary, site->offset + 1, found, size) &&
	       memcmp(found, code, size) == 0;
}

/* Called on the system stack, it stays there, and after its call takes sp back from a slot. */
static struct frame_rule cgo_caller_rule(const struct site *site)
{
	struct frame_rule rule = plain_rule(site);

	if (returns_to(site, CODE("\x48\x8b\x74\x24\x28\x48\x89\xf4"))) /* mov 40(%rsp),%rsi */
		return switching(rule, SWITCH_TO_SLOT, 40);
	if (returns_to(site, CODE("\x48\x8b\x34\x24\x48\x89\xf4"))) /* mov (%rsp),%rsi */
		return switching(rule, SWITCH_TO_SLOT, 0);
	if (returns_to(site, CODE("\xe2\x07\x40\xf9\x5f\x00\x00\x91"))) /* ldr x2,[sp,#8] */
		return switching(rule, SWITCH_TO_SLOT, 8);
	return switching(rule, SWITCH_TO_GOROUTINE, 0);
}

/* Of its calls, only the one that is on the goroutine's stack looks at sp straight afterwards. */
static struct frame_rule cgo_callback_rule(const struct site *site)
{
	struct frame_rule rule = plain_rule(site);

	if (returns_to(site, CODE("\x48\x8d\x44\x24"))) /* lea N(%rsp),%rax */
		return switching(rule, SWITCH_TO_SYSTEM, 0);
	if (returns_to(site, CODE("\xe5\x03\x40\xf9"))) /* ldr x5,[sp] */
		return switching(rule, SWITCH_TO_SYSTEM, 16);
	return rule;
}

/* For a function that has set sp to a value that the table cannot tell, and is in a call. */
static struct frame_rule switched_rule(const struct site *site, enum role role)
{
	switch (role) {
	case SYSTEM_CALLER:
		return switching(plain_rule(site), SWITCH_TO_GOROUTINE, 0);
	case STACK_GROWER:
		return switching(plain_rule(site), SWITCH_TO_GROWER, 0);
	case CGO_CALLER:
		return cgo_caller_rule(site);
	case CGO_CALLBACK:
		return cgo_callback_rule(site);
	default:
		return stop;
	}
}

static struct frame_rule rule_for(const struct site *site, enum role role)
{
	bool is_64_bit = site->machine->word_bytes == 8;
	struct frame_rule rule = plain_rule(site);

	if (role == SCHEDULER_ENTRY)
		return site->is_exact ? stop : end;
	if (role == THREAD_START)
		return thread_start_rule(site);
	if (role == SIGNAL_ENTRY)
		return site->machine->trampoline ? rule : stop;
	if (role == INJECTED) {
		rule.is_signal = true;
		return site->machine->has_link_register ? stop : rule;
	}
	if (role == VFORK && site->machine == machine_for(ABI_X86_64) && site->frame_bytes == -8)
		return (struct frame_rule){ .kind = FRAME_COMPLEX };
	if (role == SCHEDULER && is_64_bit)
		return switching(rule, SWITCH_NEVER, 0);
	if (role == C_CALLER && is_64_bit)
		return c_caller_rule(site);
	if (role == C_ENTRY)
		return is_64_bit ? c_entry_rule(site) : stop;
	if (site->function.flags & GO_TOP_FRAME)
		return end;
	if (site->function.flags & GO_WRITES_SP)
		return is_64_bit && !site->is_exact ? switched_rule(site, role) : stop;
	return rule;
}

bool go_rule(const struct go_table *table, const struct binary *binary,
	     const struct machine *machine, uint64_t offset, bool is_exact, struct frame_rule *rule)
{
	struct site site = { .table = table,
			     .binary = binary,
			     .machine = machine,
			     .offset = offset,
			     .is_exact = is_exact };
	uint64_t address;

	if (!table || !binary_address(binary, offset, &address) ||
	    !go_table_function(table, address, &site.function))
		return false;
	site.into_bytes = address - site.function.entry;
	site.frame_bytes = go_function_frame_bytes(table, &site.function, address);
	*rule = rule_for(&site, role_of(table, &site.function));
	return true;
}

bool go_cross(const struct snapshot *frame, struct snapshot *caller)
{
	unsigned int sp_number = machine_for(frame->abi)->sp;
	uint64_t sp;

	if (!frame_get(frame, sp_number, &sp))
		return false;
	frame_set(caller, sp_number, sp);
	return frame_get(frame, X86_64_R12, &caller->pc);
}
