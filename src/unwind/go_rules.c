#include "unwind/go_rules.h"

#include <string.h>

#include "base/numbers.h"

#define X86_64_R12 12
#define CLONE_CODE_BYTES 256

/* The runtime's functions whose frames the table does not describe, or describes misleadingly. */
enum role {
	ORDINARY,
	SCHEDULER_ENTRY, /* starts the scheduler's stack afresh, and never returns */
	THREAD_START,	 /* runs in the parent up to its syscall, and then in the child */
	SIGNAL_ENTRY,	 /* marked as a top frame, but the kernel's signal frame is above it */
	INJECTED,	 /* a signal handler made it look as if the interrupted code called it */
	VDSO_CALLER,	 /* borrows another stack, and leaves the frame pointer on its own */
	VFORK,		 /* keeps its return address in a register during the syscall */
};

static const struct {
	const char *name;
	enum role role;
} roles[] = {
	{ "runtime.mcall", SCHEDULER_ENTRY },	{ "runtime.clone", THREAD_START },
	{ "runtime.sigtramp", SIGNAL_ENTRY },	{ "runtime.asyncPreempt", INJECTED },
	{ "runtime.sigpanic", INJECTED },	{ "runtime.debugCallV2", INJECTED },
	{ "runtime.nanotime1", VDSO_CALLER },	{ "runtime.walltime", VDSO_CALLER },
	{ "runtime.vgetrandom1", VDSO_CALLER }, { "time.now", VDSO_CALLER },
	{ "syscall.rawVforkSyscall", VFORK },
};

struct site {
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

static struct frame_rule rule_for(const struct site *site, enum role role)
{
	bool is_x86_64 = site->machine == machine_for(ABI_X86_64);
	struct frame_rule rule = plain_rule(site);

	switch (role) {
	case SCHEDULER_ENTRY:
		return site->is_exact ? stop : end;
	case THREAD_START:
		return thread_start_rule(site);
	case SIGNAL_ENTRY:
		return site->machine->trampoline ? rule : stop;
	case INJECTED:
		rule.is_signal = true;
		return site->machine->has_link_register ? stop : rule;
	case VDSO_CALLER:
		if (is_x86_64 && !site->is_exact && site->function.flags & GO_WRITES_SP)
			return frame_pointer_rule(site->machine);
		break;
	case VFORK:
		if (is_x86_64 && site->frame_bytes == -site->machine->word_bytes)
			return (struct frame_rule){ .kind = FRAME_COMPLEX };
		break;
	case ORDINARY:
		break;
	}
	if (site->function.flags & GO_TOP_FRAME)
		return end;
	/* systemstack, morestack and cgo: the callers are on a stack that only the runtime knows.
	 */
	return site->function.flags & GO_WRITES_SP ? stop : rule;
}

bool go_rule(const struct go_table *table, const struct binary *binary,
	     const struct machine *machine, uint64_t offset, bool is_exact, struct frame_rule *rule)
{
	struct site site = {
		.binary = binary, .machine = machine, .offset = offset, .is_exact = is_exact
	};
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
