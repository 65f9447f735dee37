#include "record/describe.h"

#include <ctype.h>
#include <linux/magic.h>
#include <netinet/in.h>
#include <stdio.h>

#include "base/numbers.h"
#include "record/plans.h"
#include "syscalls/addresses.h"
#include "syscalls/constants.h"

#define PIDFS_MAGIC 0x50494446
#define NAME_BYTES (2 * TEXT_BYTES)

/* ---- Files ---- */

static struct address_text name_end(const struct socket_ends *ends, const uint8_t *host,
				    uint32_t port)
{
	bool is_link_local = host[0] == 0xfe && (host[1] & 0xc0) == 0x80;

	return address_of_inet(ends->facts.family, host, port, is_link_local ? ends->interface : 0);
}

/* The kernel's "TCPv6" becomes "tcp", and its "AF_VSOCK" "vsock". */
static char *name_protocol(char *out, const struct file_record *file)
{
	const char *name = file->name;
	size_t length = strnlen(name, min_u64(file->name_bytes, 32));

	if (length > 2 && !memcmp(name + length - 2, "v6", 2))
		length -= 2;
	for (size_t i = length > 3 && !memcmp(name, "AF_", 3) ? 3 : 0; i != length; i++)
		*out++ = (char)tolower((unsigned char)name[i]);
	return stpcpy(out, length ? ":" : "socket:");
}

static void name_socket(char *out, const struct file_record *file)
{
	const struct socket_ends *ends = &file->socket;
	int family = ends->facts.family;

	if (family == AF_UNIX && file->name_bytes) {
		size_t own_bytes = min_u64(ends->local_port, file->name_bytes);
		size_t peer_bytes = file->name_bytes - own_bytes;

		if (own_bytes)
			out = stpcpy(stpcpy(out, address_of_unix(file->name, own_bytes).text),
				     peer_bytes ? "->" : "");
		if (peer_bytes)
			stpcpy(out, address_of_unix(file->name + own_bytes, peer_bytes).text);
		return;
	}
	out = family == AF_UNIX ? stpcpy(out, "unix:") : name_protocol(out, file);
	if (family == AF_NETLINK && netlink_protocol_name(ends->facts.protocol))
		out = stpcpy(stpcpy(out, netlink_protocol_name(ends->facts.protocol)), ":");
	if (!ends->local_port) {
		sprintf(out, "[%llu]", file->inode);
	} else if (family == AF_NETLINK) {
		sprintf(out, "%u", ends->local_port);
	} else {
		out = stpcpy(out, name_end(ends, ends->local, ends->local_port).text);
		if (ends->peer_port)
			stpcpy(stpcpy(out, "->"), name_end(ends, ends->peer, ends->peer_port).text);
	}
}

/* The components come last first. */
static void name_path(char *out, const struct file_record *file)
{
	bool is_memfd = file->flags & FILE_UNROOTED;

	if (file->flags & FILE_CUT)
		out = stpcpy(out, "...");
	for (size_t end = file->name_bytes; end;) {
		const char *before = memrchr(file->name, '\0', end - 1);
		const char *name = before ? before + 1 : file->name;

		if (*name != '/')
			out = stpcpy(stpcpy(out, "/"), name);
		end = name - file->name;
	}
	out = stpcpy(out, file->name_bytes ? "" : "/");
	stpcpy(out, file->flags & FILE_DELETED || is_memfd ? " (deleted)" : "");
}

static void name_file(char *name, const struct file_record *file)
{
	if (file->magic == SOCKFS_MAGIC)
		name_socket(name, file);
	else if (file->magic == PIPEFS_MAGIC || file->magic == NSFS_MAGIC)
		snprintf(name, NAME_BYTES, "%s:[%llu]",
			 file->magic == NSFS_MAGIC ? "namespace" : "pipe", file->inode);
	else if (file->magic == PIDFS_MAGIC)
		snprintf(name, NAME_BYTES, "anon_inode:[pidfd]");
	else if (file->magic == ANON_INODE_FS_MAGIC)
		snprintf(name, NAME_BYTES, "anon_inode:%.*s", file->name_bytes, file->name);
	else
		name_path(name, file);
}

struct definition *describe_file(const struct file_record *file)
{
	char items[NAME_BYTES + 64];
	uint8_t is_writable = !!(file->flags & FILE_WRITE_END);

	items[0] = DETAIL_ARG(0);
	items[1] = file->flags & FILE_CUT ? '~' : '=';
	name_file(items + 2, file);

	char *end = strchr(items, '\0') + 1;

	if (file->socket.facts.family)
		end = detail_pack(end, DETAIL_AT_ENTRY(0), false, DETAIL_SOCKET,
				  &file->socket.facts, offsetof(struct socket_facts, padding));
	else if (file->flags & (FILE_READ_END | FILE_WRITE_END))
		end = detail_pack(end, DETAIL_AT_ENTRY(0), false, DETAIL_PIPE_END, &is_writable, 1);
	return definition_create(file->id, file->header.time_ns, items, end - items);
}

/* ---- Items ---- */

static bool add(detail_text *out, char slot, bool is_cut, const char *text, size_t length)
{
	if (!vec_reserve(out, length + 3))
		return false;

	char *item = out->items + out->count;

	item[0] = slot;
	item[1] = is_cut ? '~' : '=';
	memcpy(item + 2, text, length);
	item[2 + length] = '\0';
	out->count += length + 3;
	return true;
}

static bool add_list(detail_text *out, char slot, bool is_cut, const char *list, size_t bytes)
{
	for (size_t at = 0, length; at < bytes; at += length + 1) {
		length = strnlen(list + at, bytes - at);
		if (!add(out, slot, is_cut && at + length + 1 >= bytes, list + at, length))
			return false;
	}
	return true;
}

/* Copies a file's items to other slots. `prefix` goes before the name. */
static bool add_file(detail_text *out, const struct definition *file, char name_slot,
		     char typed_slot, const char *prefix)
{
	const char *items = (const char *)file->data;

	if (!vec_reserve(out, file->bytes + strlen(prefix) + 1))
		return false;

	char *start = out->items + out->count;
	char *name = stpcpy(start + 2, prefix);
	char *end = mempcpy(name, items + 2, file->bytes - 2);
	char *next = strchr(name, '\0') + 1;

	start[0] = name_slot;
	start[1] = items[1];
	if (next != end)
		*next = typed_slot;
	out->count = end - out->items;
	return true;
}

static bool add_listed_file(detail_text *out, struct definitions *files, char slot,
			    const struct listed_file_item *listed)
{
	const struct definition *file = definitions_find(files, listed->id);
	char prefix[16];

	snprintf(prefix, sizeof(prefix), "%c%d ", DETAIL_LISTED, listed->fd);
	return !file || add_file(out, file, slot, slot, prefix);
}

static bool add_typed(detail_text *out, char slot, const struct item *item)
{
	size_t bytes = item->type == DETAIL_ADDRESS ? sockaddr_used_bytes(item + 1, item->bytes)
						    : item->bytes;

	if (!vec_reserve(out, DETAIL_PACKED_BYTES(bytes)))
		return false;
	out->count = detail_pack(out->items + out->count, slot, item->is_cut, item->type, item + 1,
				 min_u64(bytes, item->bytes)) -
		     out->items;
	return true;
}

static bool add_item(detail_text *out, struct definitions *files, const struct item *item)
{
	int index = item->slot % ITEM_AT_EXIT;
	char slot = index == ITEM_RESULT ? DETAIL_RESULT : DETAIL_ARG(index);
	char typed_slot =
		item->slot & ITEM_AT_EXIT ? DETAIL_AT_EXIT(index) : DETAIL_AT_ENTRY(index);
	const void *data = item + 1;
	const struct definition *file;
	size_t length;

	switch (item->type) {
	case ITEM_FILE:
		file = item->bytes == sizeof(uint64_t)
			       ? definitions_find(files, *(const uint64_t *)data)
			       : NULL;
		return !file || add_file(out, file, slot, detail_slot_beside(slot), "");
	case ITEM_LISTED_FILE:
		return item->bytes != sizeof(struct listed_file_item) ||
		       add_listed_file(out, files, typed_slot, data);
	case ITEM_STRING:
		length = strnlen(data, item->bytes);
		return add(out, slot, item->is_cut || length == item->bytes, data, length);
	case ITEM_STRINGS:
		return add_list(out, slot, item->is_cut, data, item->bytes);
	default:
		return add_typed(out, typed_slot, item);
	}
}

bool describe_items(detail_text *space, struct definitions *files, const void *items, size_t bytes,
		    struct details *out)
{
	const struct item *item = items;

	if (bytes == sizeof(*item) + sizeof(uint64_t) && item->type == ITEM_FILE && !item->slot) {
		const struct definition *file =
			definitions_find(files, *(const uint64_t *)(item + 1));

		*out = file ? (struct details){ (const char *)file->data, file->bytes }
			    : (struct details){};
		return true;
	}
	space->count = 0;
	for (size_t at = 0; at + sizeof(*item) <= bytes;
	     at += sizeof(*item) + align_up(item->bytes, 8)) {
		item = (const void *)((const char *)items + at);
		if (item->bytes > bytes - at - sizeof(*item))
			break;
		if (!add_item(space, files, item))
			return false;
	}
	*out = (struct details){ space->items, space->count };
	return true;
}

bool describe_exec(detail_text *out, const struct task_record *exec, size_t bytes)
{
	struct syscall_layout layout = syscall_layout(record_syscall(&exec->header));
	size_t text_bytes = bytes - sizeof(*exec);
	size_t path_length = strnlen(exec->argv, text_bytes);
	size_t argv_bytes = text_bytes - min_u64(path_length + 1, text_bytes);

	for (int i = 0; i < SYSCALL_ARGS; i++) {
		if (!(exec->unread_args >> i & 1))
			continue;
		if (layout.registers[i] == ARG_PATH &&
		    !add(out, DETAIL_ARG(i), false, exec->argv, path_length))
			return false;
		if (layout.registers[i] == ARG_ARGV &&
		    !add_list(out, DETAIL_ARG(i), exec->header.flags & RECORD_CUT,
			      exec->argv + path_length + 1, argv_bytes))
			return false;
	}
	return true;
}
