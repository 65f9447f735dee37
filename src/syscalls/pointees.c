/* What an argument points to, from the typed items of its slots. */
#include "base/numbers.h"
#include "base/print.h"
#include "base/text.h"
#include "syscalls/addresses.h"
#include "syscalls/values.h"

#define MAX_MEMORY_BYTES 4096

struct copy {
	struct memory memory;
	bool is_cut;
	uint8_t bytes[MAX_MEMORY_BYTES];
};

static bool load(struct copy *copy, const struct call_text *call, char slot, enum detail_type type)
{
	struct details rest = call->details;
	struct detail detail;

	if (!details_seek(&rest, slot, type, &detail))
		return false;
	copy->is_cut = detail.is_cut;
	copy->memory = (struct memory){ call->syscall.abi, copy->bytes,
					detail_unpack(&detail, copy->bytes, sizeof(copy->bytes)) };
	return true;
}

static bool is_empty(const struct copy *copy)
{
	for (size_t i = 0; i != copy->memory.size; i++)
		if (copy->bytes[i])
			return false;
	return !copy->is_cut;
}

/* The numbers of the bits that are set, as in "[3 5]". */
static void print_bits(FILE *out, const struct copy *copy, struct fd_names names, size_t limit)
{
	const char *separator = "";

	putc_unlocked('[', out);
	for (size_t bit = 0; bit != min_u64(8 * copy->memory.size, limit); bit++)
		if (copy->bytes[bit / 8] >> bit % 8 & 1) {
			print_word(out, separator);
			listed_fd_print(out, (int32_t)bit, names);
			separator = " ";
		}
	print_word(out, copy->is_cut ? " ...]" : "]");
}

static void print_array(FILE *out, enum arg_kind kind, const struct copy *copy,
			struct fd_names names)
{
	size_t stride = kind == ARG_LISTED_FD ? 4 : structure_of(kind)->bytes[copy->memory.abi];
	const char *separator = "";

	putc_unlocked('[', out);
	for (size_t at = 0; at + stride <= copy->memory.size; at += stride) {
		struct memory item = memory_part(copy->memory, at, stride);

		if (kind == ARG_POLLFD_READY && !memory_number(item, 6, 2))
			continue;
		print_word(out, separator);
		if (kind == ARG_LISTED_FD)
			listed_fd_print(out, (int32_t)memory_number(item, 0, 4), names);
		else
			structure_print(out, kind, item, names);
		separator = ", ";
	}
	if (copy->is_cut) {
		print_word(out, separator);
		print_word(out, "...");
	}
	putc_unlocked(']', out);
}

static bool print_contents(FILE *out, struct details details, char slot)
{
	uint8_t bytes[MAX_CONTENT_BYTES];
	struct detail detail;

	if (!details_seek(&details, slot, DETAIL_CONTENTS, &detail))
		return false;
	bytes_print(out, bytes, detail_unpack(&detail, bytes, sizeof(bytes)), detail.is_cut);
	return true;
}

static bool print_address(FILE *out, const struct call_text *call, char slot)
{
	struct copy copy;

	if (!load(&copy, call, slot, DETAIL_ADDRESS) || copy.memory.size < sizeof(uint16_t))
		return false;
	putc_unlocked('{', out);
	text_print(out, address_of_sockaddr(copy.bytes, copy.memory.size).text, "{}");
	putc_unlocked('}', out);
	return true;
}

/* A number that the call reads and writes, such as a length: "[128 => 16]". */
static void print_change(FILE *out, const struct call_text *call, int index, enum arg_kind kind,
			 const struct copy *before)
{
	struct copy after;

	if (load(&after, call, DETAIL_AT_EXIT(index), DETAIL_MEMORY) &&
	    (after.memory.size != before->memory.size ||
	     memcmp(after.bytes, before->bytes, after.memory.size) != 0)) {
		print_word(out, " => ");
		structure_print(out, kind, after.memory, (struct fd_names){});
	}
}

static bool print_memory(FILE *out, const struct call_text *call, int index,
			 struct argument argument, char slot)
{
	struct fd_names names = { call->details, slot };
	enum arg_kind kind = argument.kind == ARG_SIGSET_REFERENCE ? ARG_SIGSET : argument.kind;
	const struct structure *structure = structure_of(kind);
	bool counts_bytes = structure->bytes[0] == 1;
	struct copy copy;

	if (!load(&copy, call, slot, DETAIL_MEMORY))
		return false;
	if (kind == ARG_FD_SET || kind == ARG_CPU_SET) {
		print_bits(out, &copy, names,
			   kind == ARG_FD_SET ? (uint32_t)call->args[0] : SIZE_MAX);
	} else if (kind == ARG_FD_PAIR) {
		print_array(out, ARG_LISTED_FD, &copy, names);
	} else if (argument.passing & PASS_COUNT && !counts_bytes) {
		print_array(out, kind, &copy, names);
	} else if (kind > ARG_FIRST_STRUCTURE || kind == ARG_SIGSET) {
		structure_print(out, kind, copy.memory, names);
	} else {
		putc_unlocked('[', out);
		structure_print(out, kind, copy.memory, names);
		if (argument.passing & PASS_IN && argument.passing & PASS_OUT)
			print_change(out, call, index, kind, &copy);
		putc_unlocked(']', out);
	}
	return true;
}

bool pointee_print(FILE *out, const struct call_text *call, int index, struct argument argument)
{
	char slot = argument.passing & PASS_IN ? DETAIL_AT_ENTRY(index) : DETAIL_AT_EXIT(index);
	enum abi abi = call->syscall.abi;

	switch (argument.kind) {
	case ARG_BUFFER:
		return print_contents(out, call->details, slot);
	case ARG_ADDR:
		return print_address(out, call, slot);
	case ARG_IOVEC:
		return iovecs_print(out, abi, call->details, slot);
	case ARG_MSGHDR:
	case ARG_MMSGHDR:
		return messages_print(out, abi, call->details, slot, argument.kind == ARG_MMSGHDR,
				      call->ret);
	default:
		return print_memory(out, call, index, argument, slot);
	}
}

void readiness_print(FILE *out, const struct call_text *call)
{
	static const char *const set_names[SYSCALL_ARGS] = { "", "in ", "out ", "except ", "", "" };
	struct syscall_layout layout = syscall_layout(call->syscall);
	const char *separator = " (";
	struct copy copy;

	if (layout.registers[0] != ARG_POLLFD && layout.registers[1] != ARG_FD_SET)
		return;
	if (!call->ret) {
		print_word(out, " (Timeout)");
		return;
	}
	for (int i = 0; i != SYSCALL_ARGS; i++) {
		enum arg_kind kind = layout.registers[i];

		if (!load(&copy, call, DETAIL_AT_EXIT(i), DETAIL_MEMORY) || is_empty(&copy))
			continue;
		print_word(out, separator);
		separator = ", ";
		if (kind == ARG_POLLFD) {
			print_array(out, ARG_POLLFD_READY, &copy, (struct fd_names){});
		} else if (kind == ARG_FD_SET) {
			print_word(out, set_names[i]);
			print_bits(out, &copy, (struct fd_names){}, (uint32_t)call->args[0]);
		} else {
			print_word(out, "left ");
			structure_print(out, kind, copy.memory, (struct fd_names){});
		}
	}
	if (*separator == ',')
		putc_unlocked(')', out);
}
