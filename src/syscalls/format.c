#include "syscalls/format.h"

#include "base/print.h"
#include "base/text.h"
#include "syscalls/constants.h"
#include "syscalls/syscalls.h"
#include "syscalls/values.h"

/* The kernel's numbers, the same in every ABI that we know. */
enum {
	FD_CWD = -100,
	OPEN_CREATES = 0100 | 020000000,
	FAMILY_INET = 2,
	FAMILY_INET6 = 10,
	FAMILY_NETLINK = 16,
	FCNTL_DUPFD = 0,
	FCNTL_GETFD = 1,
	FCNTL_GETFL = 3,
	FCNTL_DUPFD_CLOEXEC = 1030,
	FUTEX_COMMAND_MASK = 0x7f,
};

/* An unsigned long of the call's ABI. */
static uint64_t word_of(const struct call_text *call, uint64_t value)
{
	return abi_is_32_bit(call->syscall.abi) ? (uint32_t)value : value;
}

static uint64_t wide_at(const struct call_text *call, int index)
{
	if (!abi_is_32_bit(call->syscall.abi) || index + 1 == SYSCALL_ARGS)
		return call->args[index];
	return (uint32_t)call->args[index] | call->args[index + 1] << 32;
}

/* How the items of a slot are written. */
struct wrapping {
	const char *open, *close; /* around all */
	const char *quote;	  /* around each */
	const char *escaped;
};

static const struct wrapping as_string = { "", "", "\"", "\"" };
static const struct wrapping as_strings = { "[", "]", "\"", "\"" };
static const struct wrapping as_struct = { "{", "}", "", "{}" };
static const struct wrapping as_list = { "[", "]", "", "" };

/* False if the slot is empty. */
static bool print_slot(FILE *out, struct details details, char slot, const struct wrapping *as)
{
	bool has_items = false;

	for (struct detail detail; details_next(&details, &detail);) {
		if (detail.slot != slot)
			continue;
		print_word(out, has_items ? ", " : as->open);
		print_word(out, as->quote);
		text_print(out, detail.text, as->escaped);
		print_word(out, as->quote);
		if (detail.is_cut)
			print_word(out, "...");
		has_items = true;
	}
	if (has_items)
		print_word(out, as->close);
	return has_items;
}

static void print_fd_name(FILE *out, struct details details, char slot)
{
	for (struct detail detail; details_next(&details, &detail);)
		if (detail.slot == slot) {
			fd_name_print(out, detail.text, detail.is_cut);
			return;
		}
}

/* The first release kept some structures as text, and Optick's captures do so for addresses. */
static const struct wrapping *wrapping_of(enum arg_kind kind)
{
	if (kind == ARG_PATH || kind == ARG_NAME)
		return &as_string;
	if (kind == ARG_ARGV)
		return &as_strings;
	return kind == ARG_FD_PAIR ? &as_list : &as_struct;
}

static uint32_t earlier_arg(const struct call_text *call, int index, int distance)
{
	return index >= distance ? call->args[index - distance] : 0;
}

/* An argument whose meaning an earlier one decides. Its kind is ARG_NONE if it is not used. */
static struct argument resolve(const struct call_text *call, const struct syscall_layout *layout,
			       int index)
{
	/* A bit for each argument that a futex command ignores. */
	static const uint8_t futex_unused[FUTEX_COMMAND_MASK + 1] = { 0x30, 0x38,	[6] = 0x30,
								      0x3c, 0x3c,	0x10,
								      0x18, [13] = 0x30 };
	static const uint8_t options_by_level[] = {
		ARG_IP_OPTION, ARG_OPTION, [6] = ARG_TCP_OPTION, [41] = ARG_IPV6_OPTION
	};
	struct argument argument = argument_at(layout, call->args, index);
	uint32_t previous = earlier_arg(call, index, 1);
	uint32_t family = earlier_arg(call, index, 2);

	if (layout->registers[1] == ARG_FUTEX &&
	    futex_unused[call->args[1] & FUTEX_COMMAND_MASK] >> index & 1)
		return (struct argument){ ARG_SKIP };
	switch (argument.kind) {
	case ARG_OPEN_MODE:
		return (struct argument){ previous & OPEN_CREATES ? ARG_MODE : ARG_NONE };
	case ARG_MAP_FD:
		return (struct argument){ map_uses_fd(previous) ? ARG_FD : ARG_INT };
	case ARG_PROTOCOL:
		if (family == FAMILY_INET || family == FAMILY_INET6)
			return argument;
		return (struct argument){ family == FAMILY_NETLINK ? ARG_NETLINK : ARG_INT };
	case ARG_OPTION:
		if (previous < sizeof(options_by_level) && options_by_level[previous])
			return (struct argument){ options_by_level[previous] };
		return (struct argument){ ARG_INT };
	default:
		return argument;
	}
}

static void print_arg(FILE *out, const struct call_text *call, int index, struct argument argument)
{
	uint64_t value = word_of(call, call->args[index]);
	enum arg_kind kind = argument.kind;

	if (kind == ARG_FD || kind == ARG_DIRFD) {
		if (kind == ARG_DIRFD && (int32_t)value == FD_CWD)
			print_word(out, "AT_FDCWD");
		else
			print_signed(out, (int32_t)value);
		print_fd_name(out, call->details, DETAIL_ARG(index));
	} else if (argument.passing & PASS_POINTER || kind == ARG_PATH || kind == ARG_NAME ||
		   kind == ARG_ARGV) {
		if (!print_slot(out, call->details, DETAIL_ARG(index), wrapping_of(kind)) &&
		    !(argument.passing && value && pointee_print(out, call, index, argument)))
			value_print(out, ARG_PTR, call->syscall.abi, value);
	} else {
		if (kind == ARG_WIDE || kind == ARG_WIDE_HEX || kind == ARG_POSITION)
			value = wide_at(call, index);
		value_print(out, kind, call->syscall.abi, value);
	}
}

void call_text_print_args(FILE *out, const struct call_text *call)
{
	struct syscall_layout layout = syscall_layout(call->syscall);
	const char *separator = "";

	for (int i = 0; i != SYSCALL_ARGS; i++) {
		struct argument argument = resolve(call, &layout, i);

		if (argument.kind == ARG_NONE)
			break;
		if (argument.kind == ARG_SKIP)
			continue;
		print_word(out, separator);
		print_arg(out, call, i, argument);
		separator = ", ";
	}
}

static void print_failure(FILE *out, int error, enum syscall_outcome outcome)
{
	const char *meaning = outcome == OUTCOME_RESTART ? "interrupted" : strerrordesc_np(error);

	print_word(out, outcome == OUTCOME_RESTART ? "? " : "-1 ");
	print_word(out, errno_name(error).text);
	if (meaning) {
		print_word(out, " (");
		print_word(out, meaning);
		putc_unlocked(')', out);
	}
}

static void print_fcntl_result(FILE *out, const struct call_text *call)
{
	uint32_t command = call->args[1];

	if (command == FCNTL_GETFL || (command == FCNTL_GETFD && call->ret)) {
		print_hex(out, call->ret);
		print_word(out, " (flags ");
		constant_print(out, command == FCNTL_GETFL ? ARG_OPEN : ARG_CLOSE_ON_EXEC,
			       call->syscall.abi, call->ret);
		putc_unlocked(')', out);
		return;
	}
	print_signed(out, call->ret);
	if (command == FCNTL_DUPFD || command == FCNTL_DUPFD_CLOEXEC)
		print_fd_name(out, call->details, DETAIL_ARG(0));
}

void call_text_print_result(FILE *out, const struct call_text *call)
{
	enum syscall_outcome outcome = syscall_outcome(call->syscall, call->ret);
	enum result_kind kind = syscall_layout(call->syscall).row->result;

	if (outcome != OUTCOME_SUCCESS) {
		print_failure(out, (int)-call->ret, outcome);
	} else if (kind == RESULT_ADDRESS) {
		print_hex(out, word_of(call, call->ret));
	} else if (kind == RESULT_MODE) {
		print_octal(out, call->ret);
	} else if (kind == RESULT_FCNTL) {
		print_fcntl_result(out, call);
	} else {
		print_signed(out, call->ret);
		print_fd_name(out, call->details, DETAIL_RESULT);
		readiness_print(out, call);
	}
}

void signal_info_print(FILE *out, const struct signal_info *info)
{
	/* Both 64-bit ABIs lay it out alike. */
	struct memory memory = { ABI_X86_64, (const uint8_t *)info, sizeof(*info) };

	structure_print(out, ARG_SIGINFO, memory, (struct fd_names){});
}
