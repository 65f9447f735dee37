/*
 * Vectors of buffers, and messages. A message is several items of one slot, in this order: its
 * header, its address, its vector, the contents of each buffer, its ancillary data, and the names
 * of the descriptors in that. All but the header may be missing.
 */
#include "base/numbers.h"
#include "base/print.h"
#include "base/text.h"
#include "syscalls/addresses.h"
#include "syscalls/values.h"

enum {
	LEVEL_SOCKET = 1,
	CONTROL_RIGHTS = 1,
	CONTROL_CREDENTIALS = 2,
};

/* The fields of struct mmsghdr, each of which starts a word. */
enum {
	HEADER_NAME,
	HEADER_NAME_LENGTH,
	HEADER_IOV,
	HEADER_IOV_COUNT,
	HEADER_CONTROL,
	HEADER_CONTROL_LENGTH,
	HEADER_FLAGS,
	HEADER_SENT_LENGTH,
	HEADER_WORDS
};

struct reader {
	FILE *out;
	enum abi abi;
	struct details rest;
	char slot;
};

/* Takes the slot's next item, if it has this type. */
static bool take(struct reader *reader, enum detail_type type, struct detail *out)
{
	for (struct details rest = reader->rest; details_next(&rest, out);) {
		if (out->slot != reader->slot)
			continue;
		if (*out->text != (char)type)
			break;
		reader->rest = rest;
		return true;
	}
	return false;
}

static void print_labelled(const struct reader *reader, const char *label, enum arg_kind kind,
			   struct memory memory, size_t word)
{
	print_word(reader->out, label);
	value_print(reader->out, kind, reader->abi,
		    memory_number(memory, word * abi_word_bytes(reader->abi), WORD_SIZED));
}

static bool print_iovecs(struct reader *reader)
{
	size_t stride = structure_of(ARG_IOVEC)->bytes[reader->abi];
	uint8_t bytes[MAX_IOVECS * 16], contents[MAX_CONTENT_BYTES];
	struct detail vector, buffer;
	FILE *out = reader->out;

	if (!take(reader, DETAIL_IOVECS, &vector))
		return false;

	struct memory all = { reader->abi, bytes, detail_unpack(&vector, bytes, sizeof(bytes)) };

	putc_unlocked('[', out);
	for (size_t at = 0; at + stride <= all.size; at += stride) {
		struct memory one = memory_part(all, at, stride);

		print_word(out, at ? ", {iov_base=" : "{iov_base=");
		if (take(reader, DETAIL_CONTENTS, &buffer))
			bytes_print(out, contents,
				    detail_unpack(&buffer, contents, sizeof(contents)),
				    buffer.is_cut);
		else
			print_labelled(reader, "", ARG_PTR, one, 0);
		print_labelled(reader, ", iov_len=", ARG_SIZE, one, 1);
		putc_unlocked('}', out);
	}
	print_word(out, vector.is_cut ? ", ...]" : "]");
	return true;
}

static void print_control_data(const struct reader *reader, uint32_t type, struct memory data)
{
	struct fd_names names = { reader->rest, reader->slot };

	if (type == CONTROL_CREDENTIALS) {
		print_word(reader->out, ", cmsg_data=");
		structure_print(reader->out, ARG_UCRED, data, names);
	} else if (type == CONTROL_RIGHTS) {
		print_word(reader->out, ", cmsg_data=[");
		for (size_t at = 0; at + 4 <= data.size; at += 4) {
			print_word(reader->out, at ? ", " : "");
			listed_fd_print(reader->out, (int32_t)memory_number(data, at, 4), names);
		}
		putc_unlocked(']', reader->out);
	}
}

static bool print_control(struct reader *reader)
{
	size_t word = abi_word_bytes(reader->abi), header_bytes = word + 8;
	uint8_t bytes[MAX_CONTROL_BYTES];
	FILE *out = reader->out;
	struct detail detail;

	if (!take(reader, DETAIL_CONTROL, &detail))
		return false;

	struct memory rest = { reader->abi, bytes, detail_unpack(&detail, bytes, sizeof(bytes)) };

	print_word(out, ", msg_control=[");
	for (const char *separator = ""; rest.size >= header_bytes; separator = ", ") {
		uint64_t length = memory_number(rest, 0, word);
		uint32_t level = memory_number(rest, word, 4);
		uint32_t type = memory_number(rest, word + 4, 4);

		if (length < header_bytes)
			break;
		print_word(out, separator);
		print_labelled(reader, "{cmsg_len=", ARG_SIZE, rest, 0);
		print_word(out, ", cmsg_level=");
		value_print(out, ARG_LEVEL, reader->abi, level);
		print_word(out, ", cmsg_type=");
		value_print(out, level == LEVEL_SOCKET ? ARG_CONTROL_TYPE : ARG_INT, reader->abi,
			    type);
		if (level == LEVEL_SOCKET)
			print_control_data(reader, type,
					   memory_part(rest, header_bytes, length - header_bytes));
		putc_unlocked('}', out);
		rest = memory_part(rest, align_up(min_u64(length, rest.size), word), SIZE_MAX);
	}
	print_word(out, detail.is_cut ? ", ...]" : "]");
	return true;
}

static void print_message(struct reader *reader, struct memory header)
{
	uint8_t address[MAX_ADDRESS_BYTES];
	FILE *out = reader->out;
	struct detail detail;

	print_word(out, "{msg_name=");
	if (take(reader, DETAIL_ADDRESS, &detail)) {
		size_t bytes = detail_unpack(&detail, address, sizeof(address));

		putc_unlocked('{', out);
		text_print(out, address_of_sockaddr(address, bytes).text, "{}");
		putc_unlocked('}', out);
	} else {
		print_labelled(reader, "", ARG_PTR, header, HEADER_NAME);
	}
	print_labelled(reader, ", msg_namelen=", ARG_INT, header, HEADER_NAME_LENGTH);
	print_word(out, ", msg_iov=");
	if (!print_iovecs(reader))
		print_labelled(reader, "", ARG_PTR, header, HEADER_IOV);
	print_labelled(reader, ", msg_iovlen=", ARG_SIZE, header, HEADER_IOV_COUNT);
	print_control(reader);
	print_labelled(reader, ", msg_controllen=", ARG_SIZE, header, HEADER_CONTROL_LENGTH);
	print_labelled(reader, ", msg_flags=", ARG_MSG, header, HEADER_FLAGS);
	putc_unlocked('}', out);
}

bool iovecs_print(FILE *out, enum abi abi, struct details details, char slot)
{
	return print_iovecs(&(struct reader){ out, abi, details, slot });
}

bool messages_print(FILE *out, enum abi abi, struct details details, char slot, bool is_list,
		    uint64_t count)
{
	struct reader reader = { out, abi, details, slot };
	uint8_t bytes[HEADER_WORDS * 8];
	uint64_t printed = 0;

	for (struct detail item; details_seek(&reader.rest, slot, DETAIL_MEMORY, &item);) {
		struct memory header = { abi, bytes, detail_unpack(&item, bytes, sizeof(bytes)) };

		if (is_list)
			print_word(out, printed++ ? ", {msg_hdr=" : "[{msg_hdr=");
		print_message(&reader, header);
		if (!is_list)
			return true;
		print_labelled(&reader, ", msg_len=", ARG_UINT, header, HEADER_SENT_LENGTH);
		putc_unlocked('}', out);
	}
	if (printed)
		print_word(out, printed < count ? ", ...]" : "]");
	return printed;
}
