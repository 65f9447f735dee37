#include "syscalls/format.h"

#include "base/print.h"
#include "base/text.h"
#include "syscalls/constants.h"
#include "syscalls/syscalls.h"

/* The kernel's numbers, the same in every ABI that we know. */
enum {
	FD_CWD = -100,
	OPEN_CREATES = 0100 | 020000000,
	FAMILY_INET = 2,
	FAMILY_INET6 = 10,
	LEVEL_SOCKET = 1,
	LEVEL_TCP = 6,
	FCNTL_DUPFD = 0,
	FCNTL_GETFD = 1,
	FCNTL_SETFD = 2,
	FCNTL_GETFL = 3,
	FCNTL_SETFL = 4,
	FCNTL_DUPFD_CLOEXEC = 1030,
	FUTEX_COMMAND_MASK = 0x7f,
	CLONE_SIGNAL_MASK = 0xff,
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

static void print_pointer(FILE *out, uint64_t address)
{
	if (address)
		print_hex(out, address);
	else
		print_word(out, "NULL");
}

/* How the items of a slot are written. */
struct wrapping {
	const char *open, *close; /* around all */
	const char *quote;	  /* around each */
	const char *escaped;
};

static const struct wrapping as_name = { "<", ">", "", "<>" };
static const struct wrapping as_socket = { "<", ">", "", "<" }; /* it has an arrow */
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
	const char *name = details_find(details, slot);

	if (name)
		print_slot(out, details, slot, *name == '/' ? &as_name : &as_socket);
}

static void print_pointee(FILE *out, const struct call_text *call, int index,
			  const struct wrapping *as)
{
	if (!print_slot(out, call->details, DETAIL_ARG(index), as))
		print_pointer(out, word_of(call, call->args[index]));
}

static void print_clone_flags(FILE *out, enum abi abi, uint32_t flags)
{
	uint32_t signal = flags & CLONE_SIGNAL_MASK;

	if (flags != signal || !signal)
		constant_print(out, ARG_NAMESPACES, abi, flags - signal);
	if (flags != signal && signal)
		putc_unlocked('|', out);
	if (signal)
		print_word(out, signal_name(signal).text);
}

/* Flags or a file type, then permissions. */
static void print_with_mode(FILE *out, enum arg_kind kind, uint32_t high, uint32_t mode)
{
	if (high) {
		constant_print(out, kind, ABI_UNKNOWN, high);
		putc_unlocked('|', out);
	}
	print_octal(out, mode);
}

static void print_fcntl_arg(FILE *out, enum abi abi, uint32_t command, uint64_t value)
{
	if (command == FCNTL_SETFD || command == FCNTL_SETFL)
		constant_print(out, command == FCNTL_SETFD ? ARG_FCNTL_ARG : ARG_OPEN, abi, value);
	else if (command == FCNTL_DUPFD || command == FCNTL_DUPFD_CLOEXEC)
		print_signed(out, (int32_t)value);
	else
		print_hex(out, value);
}

static uint32_t earlier_arg(const struct call_text *call, int index, int distance)
{
	return index >= distance ? call->args[index - distance] : 0;
}

/* The kind of an argument whose meaning an earlier one decides. ARG_NONE if it is not used. */
static enum arg_kind resolve_kind(const struct call_text *call, const struct syscall_layout *layout,
				  int index)
{
	/* How many arguments each futex command takes; the others take all. */
	static const uint8_t futex_args[FUTEX_COMMAND_MASK + 1] = { 4, 3, [6] = 4, 2, 2 };
	enum arg_kind kind = layout->registers[index];
	uint32_t previous = earlier_arg(call, index, 1);
	uint32_t family = earlier_arg(call, index, 2);

	if (layout->registers[1] == ARG_FUTEX && index &&
	    index == futex_args[call->args[1] & FUTEX_COMMAND_MASK])
		return ARG_NONE;
	switch (kind) {
	case ARG_OPEN_MODE:
		return previous & OPEN_CREATES ? ARG_MODE : ARG_NONE;
	case ARG_MAP_FD:
		return map_uses_fd(previous) ? ARG_FD : ARG_INT;
	case ARG_FCNTL_ARG:
		return previous == FCNTL_GETFD || previous == FCNTL_GETFL ? ARG_NONE : kind;
	case ARG_PROTOCOL:
		return family == FAMILY_INET || family == FAMILY_INET6 ? kind : ARG_INT;
	case ARG_OPTION:
		if (previous == LEVEL_TCP)
			return ARG_TCP_OPTION;
		return previous == LEVEL_SOCKET ? kind : ARG_INT;
	default:
		return kind;
	}
}

/* False for a kind that is not a plain number. */
static bool print_number(FILE *out, const struct call_text *call, int index, enum arg_kind kind)
{
	uint64_t value = word_of(call, call->args[index]);

	switch (kind) {
	case ARG_INT:
		print_signed(out, (int32_t)value);
		return true;
	case ARG_UINT:
		print_unsigned(out, (uint32_t)value);
		return true;
	case ARG_LONG:
		print_signed(out,
			     abi_is_32_bit(call->syscall.abi) ? (int32_t)value : (int64_t)value);
		return true;
	case ARG_SIZE:
		print_unsigned(out, value);
		return true;
	case ARG_HEX:
		print_hex(out, value);
		return true;
	case ARG_PTR:
		print_pointer(out, value);
		return true;
	case ARG_WIDE:
	case ARG_POSITION:
		print_signed(out, wide_at(call, index));
		return true;
	case ARG_WIDE_HEX:
		print_hex(out, wide_at(call, index));
		return true;
	case ARG_PAGES:
		print_hex(out, value * 4096);
		return true;
	case ARG_ID:
		print_signed(out, (int32_t)value == -1 ? -1 : (int64_t)(uint32_t)value);
		return true;
	case ARG_ID16:
		print_signed(out, (int16_t)value == -1 ? -1 : (uint16_t)value);
		return true;
	case ARG_MODE:
		print_octal(out, (uint16_t)value);
		return true;
	default:
		return false;
	}
}

static void print_arg(FILE *out, const struct call_text *call, int index, enum arg_kind kind)
{
	uint64_t value = word_of(call, call->args[index]);
	enum abi abi = call->syscall.abi;

	switch (kind) {
	case ARG_FD:
	case ARG_DIRFD:
		if (kind == ARG_DIRFD && (int32_t)value == FD_CWD)
			print_word(out, "AT_FDCWD");
		else
			print_signed(out, (int32_t)value);
		print_fd_name(out, call->details, DETAIL_ARG(index));
		break;
	case ARG_PATH:
	case ARG_NAME:
		print_pointee(out, call, index, &as_string);
		break;
	case ARG_ARGV:
		print_pointee(out, call, index, &as_strings);
		break;
	case ARG_ADDR:
	case ARG_ADDR_OUT:
	case ARG_TIME:
		print_pointee(out, call, index, &as_struct);
		break;
	case ARG_FD_PAIR:
		print_pointee(out, call, index, &as_list);
		break;
	case ARG_TLS:
		print_word(out, "tls=");
		print_pointer(out, value);
		break;
	case ARG_SIGNAL:
		print_word(out, signal_name((int32_t)value).text);
		break;
	case ARG_CLONE:
		print_clone_flags(out, abi, value);
		break;
	case ARG_NODE_MODE:
		print_with_mode(out, kind, (uint16_t)value >> 12, value & 07777);
		break;
	case ARG_IPC_FLAGS:
		print_with_mode(out, kind, value & ~0777, value & 0777);
		break;
	case ARG_FCNTL_ARG:
		print_fcntl_arg(out, abi, earlier_arg(call, index, 1), value);
		break;
	default:
		if (!print_number(out, call, index, kind))
			constant_print(out, kind, abi, value);
	}
}

void call_text_print_args(FILE *out, const struct call_text *call)
{
	struct syscall_layout layout = syscall_layout(call->syscall);
	const char *separator = "";

	for (int i = 0; i != SYSCALL_ARGS; i++) {
		enum arg_kind kind = resolve_kind(call, &layout, i);

		if (kind == ARG_NONE)
			break;
		if (kind == ARG_SKIP)
			continue;
		print_word(out, separator);
		print_arg(out, call, i, kind);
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
		constant_print(out, command == FCNTL_GETFL ? ARG_OPEN : ARG_FCNTL_ARG,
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
	}
}
