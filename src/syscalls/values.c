#include "syscalls/values.h"

#include <sys/wait.h>

#include "base/numbers.h"
#include "base/print.h"
#include "base/text.h"
#include "syscalls/constants.h"
#include "syscalls/signals.h"
#include "syscalls/syscalls.h"

enum {
	CLONE_SIGNAL_MASK = 0xff,
	NANOSECONDS_NOW = (1 << 30) - 1, /* for utimensat */
	NANOSECONDS_OMIT = (1 << 30) - 2,
};

static void print_pointer(FILE *out, uint64_t address)
{
	if (address)
		print_hex(out, address);
	else
		print_word(out, "NULL");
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

/* "[INT TERM]", or "~[KILL STOP]" for a set that has most signals. */
static void print_signal_set(FILE *out, uint64_t set)
{
	bool is_inverted = __builtin_popcountll(set) >= 64 * 2 / 3;

	print_word(out, is_inverted ? "~[" : "[");
	for (uint64_t left = is_inverted ? ~set : set; left; left &= left - 1) {
		print_word(out, signal_name(__builtin_ctzll(left) + 1).text + strlen("SIG"));
		if (left & (left - 1))
			putc_unlocked(' ', out);
	}
	putc_unlocked(']', out);
}

static void print_wait_status(FILE *out, int status)
{
	if (WIFEXITED(status))
		fprintf(out, "{WIFEXITED(s) && WEXITSTATUS(s) == %d}", WEXITSTATUS(status));
	else if (WIFCONTINUED(status))
		print_word(out, "{WIFCONTINUED(s)}");
	else if (WIFSTOPPED(status))
		fprintf(out, "{WIFSTOPPED(s) && WSTOPSIG(s) == %s}",
			signal_name(WSTOPSIG(status)).text);
	else
		fprintf(out, "{WIFSIGNALED(s) && WTERMSIG(s) == %s%s}",
			signal_name(WTERMSIG(status)).text,
			WCOREDUMP(status) ? " && WCOREDUMP(s)" : "");
}

static void print_limit(FILE *out, uint64_t limit, const char *infinity)
{
	bool is_round = limit > KIB && limit % KIB == 0;

	if (infinity) {
		print_word(out, infinity);
		return;
	}
	print_unsigned(out, is_round ? limit / KIB : limit);
	print_word(out, is_round ? "*1024" : "");
}

/* False for a kind that is not a plain number. */
static bool print_number(FILE *out, enum arg_kind kind, enum abi abi, uint64_t value)
{
	switch (kind) {
	case ARG_INT:
	case ARG_OPTION_NUMBER:
		print_signed(out, (int32_t)value);
		return true;
	case ARG_UINT:
		print_unsigned(out, (uint32_t)value);
		return true;
	case ARG_LONG:
		print_signed(out, abi_is_32_bit(abi) ? (int32_t)value : (int64_t)value);
		return true;
	case ARG_SIZE:
		print_unsigned(out, value);
		return true;
	case ARG_HEX:
	case ARG_WIDE_HEX:
		print_hex(out, value);
		return true;
	case ARG_PTR:
		print_pointer(out, value);
		return true;
	case ARG_WIDE:
	case ARG_POSITION:
		print_signed(out, value);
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

void value_print(FILE *out, enum arg_kind kind, enum abi abi, uint64_t value)
{
	uint64_t all_ones = abi_is_32_bit(abi) ? UINT32_MAX : UINT64_MAX;

	switch (kind) {
	case ARG_TLS:
		print_word(out, "tls=");
		print_pointer(out, value);
		break;
	case ARG_SIGNAL:
		print_word(out, signal_name((int32_t)value).text);
		break;
	case ARG_ERRNO:
		print_word(out, value ? errno_name((int32_t)value).text : "0");
		break;
	case ARG_CLONE:
		print_clone_flags(out, abi, value);
		break;
	case ARG_NODE_MODE:
		print_with_mode(out, kind, (uint16_t)value & ~0777, value & 0777);
		break;
	case ARG_IPC_FLAGS:
		print_with_mode(out, kind, value & ~0777, value & 0777);
		break;
	case ARG_SIGSET:
		print_signal_set(out, value);
		break;
	case ARG_WAIT_STATUS:
		print_wait_status(out, (int32_t)value);
		break;
	case ARG_LIMIT:
		print_limit(out, value, value == all_ones ? "RLIM_INFINITY" : NULL);
		break;
	case ARG_LIMIT64:
		print_limit(out, value, value == UINT64_MAX ? "RLIM64_INFINITY" : NULL);
		break;
	case ARG_DEVICE:
		fprintf(out, "makedev(%#x, %#x)", (uint32_t)value >> 8 & 0xfff,
			((uint32_t)value & 0xff) | ((uint32_t)value >> 12 & 0xfff00));
		break;
	case ARG_EPOLL_DATA:
		print_word(out, "{u32=");
		print_unsigned(out, (uint32_t)value);
		print_word(out, ", u64=");
		print_unsigned(out, value);
		putc_unlocked('}', out);
		break;
	default:
		if (!print_number(out, kind, abi, value))
			constant_print(out, kind, abi, value);
	}
}

void fd_name_print(FILE *out, const char *name, bool is_cut)
{
	putc_unlocked('<', out);
	text_print(out, name, *name == '/' ? "<>" : "<"); /* a socket's has an arrow */
	print_word(out, is_cut ? "...>" : ">");
}

/* Only ASCII stays as it is. What is cut from a stream need not be whole UTF-8. */
void bytes_print(FILE *out, const void *bytes, size_t size, bool is_cut)
{
	static const char named[] = "\n\r\t\\\"";

	putc_unlocked('"', out);
	for (const uint8_t *at = bytes; size--; at++) {
		const char *name = memchr(named, *at, sizeof(named) - 1);

		if (name) {
			putc_unlocked('\\', out);
			putc_unlocked("nrt\\\""[name - named], out);
		} else if (*at >= ' ' && *at <= '~') {
			putc_unlocked(*at, out);
		} else {
			print_word(out, "\\x");
			print_digits(out, *at, 16, 2, '0');
		}
	}
	print_word(out, is_cut ? "\"..." : "\"");
}

void listed_fd_print(FILE *out, int32_t fd, struct fd_names names)
{
	const char *name;

	print_signed(out, fd);
	for (struct detail item; details_seek(&names.details, names.slot, DETAIL_LISTED, &item);)
		if (detail_listed_fd(&item, &name) == fd) {
			fd_name_print(out, name, item.is_cut);
			return;
		}
}

/* Seconds and their fraction, as in "{1.500000000}". */
static void print_time(FILE *out, enum arg_kind kind, struct memory memory)
{
	size_t width = structure_of(kind)->bytes[memory.abi] / 2;
	uint64_t seconds = memory_number(memory, 0, width);
	/* The kernel ignores the upper half of a 32-bit program's nanoseconds. */
	uint64_t fraction = memory_number(memory, width, WORD_SIZED);
	uint64_t whole = kind == ARG_TIMEVAL ? NS_PER_S / NS_PER_US : NS_PER_S;

	if (kind != ARG_TIMEVAL && (fraction == NANOSECONDS_NOW || fraction == NANOSECONDS_OMIT)) {
		print_word(out, fraction == NANOSECONDS_NOW ? "UTIME_NOW" : "UTIME_OMIT");
		return;
	}
	putc_unlocked('{', out);
	print_signed(out, width == 4 ? (int32_t)seconds : (int64_t)seconds);
	if (fraction < whole) {
		putc_unlocked('.', out);
		print_digits(out, fraction, 10, kind == ARG_TIMEVAL ? 6 : 9, '0');
	} else {
		print_word(out, kind == ARG_TIMEVAL ? ", tv_usec=" : ", tv_nsec=");
		value_print(out, ARG_LONG, memory.abi, fraction);
	}
	putc_unlocked('}', out);
}

/* False for a kind that is a number, or that has fields. */
static bool print_own_form(FILE *out, enum arg_kind kind, struct memory memory)
{
	switch (kind) {
	case ARG_TIME:
	case ARG_TIME64:
	case ARG_TIMEVAL:
		print_time(out, kind, memory);
		return true;
	case ARG_TEXT:
	case ARG_TASK_NAME:
		bytes_print(out, memory.bytes, strnlen((const char *)memory.bytes, memory.size),
			    false);
		return true;
	default:
		return false;
	}
}

static void print_field(FILE *out, const struct field *field, struct memory whole,
			struct fd_names names)
{
	size_t offset = field->offsets[whole.abi];
	uint64_t value = memory_number(whole, offset, field->bytes);

	print_word(out, field->name);
	putc_unlocked('=', out);
	if (field->kind == ARG_LISTED_FD)
		listed_fd_print(out, (int32_t)value, names);
	else if (field->kind == ARG_SIGNAL_CODE)
		print_word(
			out,
			signal_code_name((int32_t)memory_number(whole, 0, 4), (int32_t)value).text);
	else if (!print_own_form(
			 out, field->kind,
			 memory_part(whole, offset, field->bytes ? field->bytes : SIZE_MAX)))
		value_print(out, field->kind, whole.abi, value);
}

void structure_print(FILE *out, enum arg_kind kind, struct memory memory, struct fd_names names)
{
	if (kind == ARG_SIGINFO)
		kind = siginfo_kind((int32_t)memory_number(memory, 0, 4),
				    (int32_t)memory_number(memory, 8, 4));

	const struct structure *structure = structure_of(kind);
	const char *separator = "";

	if (print_own_form(out, kind, memory))
		return;
	if (!structure->fields) {
		value_print(out, kind, memory.abi,
			    memory_number(memory, 0, min_u64(memory.size, 8)));
		return;
	}
	putc_unlocked('{', out);
	for (const struct field *field = structure->fields; field->name; field++) {
		size_t offset = field->offsets[memory.abi];

		if (offset >= memory.size ||
		    (field->is_optional && !memory_number(memory, offset, field->bytes)))
			continue;
		print_word(out, separator);
		print_field(out, field, memory, names);
		separator = ", ";
	}
	print_word(out, structure->has_more ? ", ...}" : "}");
}
