#include "syscalls/evidence.h"

#include <ctype.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/numbers.h"
#include "syscalls/structures.h"

#define MAX_SET_BYTES 512
#define MAX_HEADER_BYTES 16 /* before the text of a message */
#define MIN_LINE_BYTES 3

static void copy_address(char *out, const char *text, size_t length)
{
	*(char *)mempcpy(out, text, min_u64(length, sizeof(struct address_text) - 1)) = '\0';
}

/* A name is "KIND:LOCAL->REMOTE", "KIND:LOCAL" or "KIND:[INODE]"; or a Unix peer's. */
static void split_name(struct socket_info *socket)
{
	const char *name = socket->name;
	const char *local = strchr(name, ':');

	socket->local[0] = socket->remote[0] = '\0';
	if (!local || (local[1] == '[' && !strchr(local + 1, ':')))
		return;

	bool is_unix = socket->family == AF_UNIX;
	const char *arrow = strstr(local, is_unix ? "->unix:" : "->");

	if (is_unix && !arrow && socket->role == SOCKET_ROLE_CONNECTED) {
		copy_address(socket->remote, name, strlen(name));
		return;
	}
	local = is_unix ? name : local + 1;
	copy_address(socket->local, local, arrow ? (size_t)(arrow - local) : strlen(local));
	if (arrow)
		copy_address(socket->remote, arrow + 2, strlen(arrow + 2));
}

/* `rest` starts after the item that has the name. */
static bool take_socket(struct details rest, char slot, const char *name, struct socket_info *out)
{
	struct socket_facts facts = {};
	struct detail detail;

	if (!details_next(&rest, &detail) || detail.slot != slot || *detail.text != DETAIL_SOCKET)
		return false;
	detail_unpack(&detail, &facts, sizeof(facts));
	out->name = name;
	out->family = facts.family;
	out->type = facts.type;
	out->role = facts.role <= SOCKET_ROLE_LISTENING ? facts.role : SOCKET_ROLE_UNKNOWN;
	split_name(out);
	return true;
}

bool details_socket(struct details details, char slot, struct socket_info *out)
{
	for (struct detail detail; details_next(&details, &detail);)
		if (detail.slot == slot)
			return take_socket(details, detail_slot_beside(slot), detail.text, out);
	return false;
}

/* ---- Bytes ---- */

static bool only_peeks(const struct syscall_layout *layout, const uint64_t *args)
{
	int flags = layout_find(layout, ARG_MSG, 0);

	return flags >= 0 && args[flags] & MSG_PEEK;
}

/* False if the details do not say. */
static bool measure(const struct call_text *call, const struct syscall_layout *layout,
		    struct transfer *out)
{
	uint8_t is_writable;

	out->direction = syscall_transfer(call->syscall);
	out->bytes = call->ret;
	switch (layout->row->result) {
	case RESULT_WROTE_ALL:
		out->bytes = call->args[2];
		return true;
	case RESULT_MESSAGES_READ:
	case RESULT_MESSAGES_WRITTEN:
		return details_unpack(call->details, DETAIL_AT_EXIT(1), DETAIL_TOTAL, &out->bytes,
				      sizeof(out->bytes)) == sizeof(out->bytes);
	case RESULT_SPLICED:
		if (!details_unpack(call->details, DETAIL_AT_ENTRY(0), DETAIL_PIPE_END,
				    &is_writable, 1))
			return false;
		out->direction = is_writable ? TRANSFER_WRITE : TRANSFER_READ;
		return true;
	default:
		return out->direction != TRANSFER_NONE;
	}
}

size_t call_transfers(const struct call_text *call, struct transfer out[2])
{
	struct syscall_layout layout = syscall_layout(call->syscall);

	if (call->ret < 0 || !measure(call, &layout, out) ||
	    (out->direction == TRANSFER_READ && only_peeks(&layout, call->args)))
		return 0;

	int first = layout_find(&layout, ARG_FD, 0);
	int second = layout_find(&layout, ARG_FD, first + 1);

	out[0].slot = first < 0 ? '\0' : DETAIL_ARG(first);
	out[0].name = first < 0 ? NULL : details_find(call->details, out[0].slot);
	if (second < 0)
		return 1;
	out[1] =
		(struct transfer){ out->direction == TRANSFER_READ ? TRANSFER_WRITE : TRANSFER_READ,
				   details_find(call->details, DETAIL_ARG(second)),
				   DETAIL_ARG(second), out->bytes };
	return 2;
}

/* ---- poll and select ---- */

static void name_polled(struct details rest, char slot, struct polled_fd *polled)
{
	const char *name;

	for (struct detail item; !polled->name && details_seek(&rest, slot, DETAIL_LISTED, &item);)
		if (detail_listed_fd(&item, &name) == polled->fd) {
			polled->name = name;
			polled->is_socket = take_socket(rest, slot, name, &polled->socket);
		}
}

static size_t list_pollfds(const struct call_text *call, struct polled_fd *out, size_t capacity)
{
	struct pollfd asked[MAX_ARRAY_ITEMS], found[MAX_ARRAY_ITEMS];
	size_t asked_count = details_unpack(call->details, DETAIL_AT_ENTRY(0), DETAIL_MEMORY, asked,
					    sizeof(asked)) /
			     sizeof(*asked);
	size_t found_count = details_unpack(call->details, DETAIL_AT_EXIT(0), DETAIL_MEMORY, found,
					    sizeof(found)) /
			     sizeof(*found);
	size_t count = 0;

	for (size_t i = 0; i != asked_count && count != capacity; i++) {
		if (asked[i].fd < 0)
			continue;
		out[count] = (struct polled_fd){
			.fd = asked[i].fd,
			.wants_read = asked[i].events & (POLLIN | POLLRDNORM),
			.is_ready = i < found_count && found[i].revents,
		};
		name_polled(call->details, DETAIL_AT_ENTRY(0), &out[count++]);
	}
	return count;
}

static size_t list_fd_sets(const struct call_text *call, struct polled_fd *out, size_t capacity)
{
	/* For reading, then for writing. */
	uint8_t asked[2][MAX_SET_BYTES] = {}, found[2][MAX_SET_BYTES] = {};
	size_t count = 0;

	for (int i = 0; i != 2; i++) {
		details_unpack(call->details, DETAIL_AT_ENTRY(1 + i), DETAIL_MEMORY, asked[i],
			       MAX_SET_BYTES);
		details_unpack(call->details, DETAIL_AT_EXIT(1 + i), DETAIL_MEMORY, found[i],
			       MAX_SET_BYTES);
	}
	for (size_t fd = 0; fd < min_u64((uint32_t)call->args[0], 8ULL * MAX_SET_BYTES); fd++) {
		size_t byte = fd / 8, bit = 1 << fd % 8;

		if (!((asked[0][byte] | asked[1][byte]) & bit) || count == capacity)
			continue;
		out[count] = (struct polled_fd){
			.fd = (int32_t)fd,
			.wants_read = asked[0][byte] & bit,
			.is_ready = (found[0][byte] | found[1][byte]) & bit,
		};
		name_polled(call->details, DETAIL_AT_ENTRY(1), &out[count]);
		name_polled(call->details, DETAIL_AT_ENTRY(2), &out[count++]);
	}
	return count;
}

size_t call_polled(const struct call_text *call, struct polled_fd *out, size_t capacity)
{
	struct syscall_layout layout = syscall_layout(call->syscall);

	if (layout.registers[0] == ARG_POLLFD)
		return list_pollfds(call, out, capacity);
	return layout.registers[1] == ARG_FD_SET ? list_fd_sets(call, out, capacity) : 0;
}

/* ---- What lies in other memory ---- */

int call_socket_error(const struct call_text *call)
{
	struct syscall_layout layout = syscall_layout(call->syscall);
	int32_t error = 0;

	if (layout.registers[3] == ARG_OPTION_VALUE &&
	    argument_at(&layout, call->args, 3).kind == ARG_ERRNO)
		details_unpack(call->details, DETAIL_AT_EXIT(3), DETAIL_MEMORY, &error,
			       sizeof(error));
	return error > 0 ? error : 0;
}

int call_lock_type(const struct call_text *call)
{
	struct syscall_layout layout = syscall_layout(call->syscall);
	enum arg_kind kind = argument_at(&layout, call->args, 2).kind;
	uint16_t type;

	if ((kind != ARG_LOCK && kind != ARG_LOCK64) ||
	    details_unpack(call->details, DETAIL_AT_ENTRY(2), DETAIL_MEMORY, &type, sizeof(type)) !=
		    sizeof(type))
		return -1;
	return type;
}

/* ---- First lines ---- */

static size_t printable_length(const char *bytes, size_t size)
{
	size_t length = 0;

	while (length < size && bytes[length] >= ' ' && bytes[length] <= '~')
		length++;
	return length;
}

/* Redis sends each word of a command on a line of its own, after a line with its length. */
static bool join_redis_words(const char *bytes, size_t count, char *out, size_t size)
{
	size_t used = 0;

	for (size_t at = 0, line = 0, length; at < count && used < size; at += length + 2, line++) {
		length = printable_length(bytes + at, count - at);
		if (line % 2 && bytes[at] != '$')
			break;
		if (line && line % 2 == 0)
			used += snprintf(out + used, size - used, "%s%.*s", used ? " " : "",
					 (int)length, bytes + at);
		if (at + length < count && bytes[at + length] != '\r')
			break;
	}
	return used;
}

/* PostgreSQL's messages start with a letter and 4 bytes of length, the last of which may be one. */
static size_t header_length(const char *bytes, size_t count)
{
	return count > 5 && isupper((unsigned char)bytes[0]) && !bytes[1] ? 5 : 0;
}

static bool find_line(const char *bytes, size_t count, char *out, size_t size)
{
	if (count > 1 && bytes[0] == '*' && isdigit((unsigned char)bytes[1]) &&
	    join_redis_words(bytes, count, out, size))
		return true;
	for (size_t start = header_length(bytes, count); start < min_u64(count, MAX_HEADER_BYTES);
	     start++) {
		size_t length = printable_length(bytes + start, count - start);
		size_t end = start + length;
		bool ends_as_text = end == count || !bytes[end] || strchr("\r\n\t", bytes[end]);

		if (length >= MIN_LINE_BYTES && ends_as_text) {
			snprintf(out, size, "%.*s", (int)length, bytes + start);
			return true;
		}
		start = end;
	}
	return false;
}

bool call_first_line(const struct call_text *call, char *out, size_t size)
{
	struct details rest = call->details;
	char bytes[1024];

	for (struct detail detail; details_next(&rest, &detail);)
		if ((detail.slot == DETAIL_AT_ENTRY(1) || detail.slot == DETAIL_AT_EXIT(1)) &&
		    *detail.text == DETAIL_CONTENTS)
			return find_line(bytes, detail_unpack(&detail, bytes, sizeof(bytes)), out,
					 size);
	return false;
}
