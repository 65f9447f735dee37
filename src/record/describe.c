#include "record/describe.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/un.h>

#include "base/numbers.h"
#include "record/plans.h"
#include "syscalls/table.h"

#define PIDFS_MAGIC 0x50494446

struct address_text {
	char text[160];
};

static struct address_text format_inet(int family, const void *address, uint16_t port)
{
	char host[INET6_ADDRSTRLEN];
	struct address_text out;

	inet_ntop(family, address, host, sizeof(host));
	snprintf(out.text, sizeof(out.text), family == AF_INET6 ? "[%s]:%u" : "%s:%u", host, port);
	return out;
}

/* An abstract name starts with a NUL and may hold more; they are shown as `@`, as ss(8) does. */
static struct address_text format_unix(const char *path, size_t bytes)
{
	struct address_text out = { "unix:" };
	char *name = out.text + strlen(out.text);

	bytes = min_u64(bytes, sizeof(((struct sockaddr_un *)0)->sun_path));
	if (bytes && *path)
		bytes = strnlen(path, bytes);
	for (size_t i = 0; i < bytes; i++)
		name[i] = path[i] ? path[i] : '@';
	return out;
}

static struct address_text format_sockaddr(const void *bytes, size_t size)
{
	union {
		struct sockaddr_storage any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
		struct sockaddr_un local;
	} address = {};
	struct address_text out;

	memcpy(&address, bytes, min_u64(size, sizeof(address)));
	if (address.any.ss_family == AF_INET && size >= sizeof(address.v4))
		return format_inet(AF_INET, &address.v4.sin_addr, ntohs(address.v4.sin_port));
	if (address.any.ss_family == AF_INET6 &&
	    size >= offsetof(struct sockaddr_in6, sin6_scope_id))
		return format_inet(AF_INET6, &address.v6.sin6_addr, ntohs(address.v6.sin6_port));
	if (address.any.ss_family == AF_UNIX && size >= sizeof(sa_family_t))
		return format_unix(address.local.sun_path, size - sizeof(sa_family_t));
	snprintf(out.text, sizeof(out.text), "family %u", address.any.ss_family);
	return out;
}

static void name_socket(char *out, size_t size, const struct file_record *file)
{
	const struct socket_ends *ends = &file->socket;
	bool is_inet = ends->family == AF_INET || ends->family == AF_INET6;
	const char *kind = ends->family == AF_UNIX		      ? "unix"
			   : is_inet && ends->protocol == IPPROTO_TCP ? "tcp"
			   : is_inet && ends->protocol == IPPROTO_UDP ? "udp"
								      : "socket";

	if (ends->family == AF_UNIX && file->name_bytes)
		snprintf(out, size, "%s", format_unix(file->name, file->name_bytes).text);
	else if (is_inet && ends->local_port)
		snprintf(out, size, "%s:%s%s%s", kind,
			 format_inet(ends->family, ends->local, ends->local_port).text,
			 ends->peer_port ? "->" : "",
			 ends->peer_port
				 ? format_inet(ends->family, ends->peer, ends->peer_port).text
				 : "");
	else
		snprintf(out, size, "%s:[%llu]", kind, file->inode);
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

struct known *describe_file(const struct file_record *file)
{
	char name[2 * TEXT_BYTES];

	if (file->magic == SOCKFS_MAGIC)
		name_socket(name, sizeof(name), file);
	else if (file->magic == PIPEFS_MAGIC || file->magic == NSFS_MAGIC)
		snprintf(name, sizeof(name), "%s:[%llu]",
			 file->magic == NSFS_MAGIC ? "namespace" : "pipe", file->inode);
	else if (file->magic == PIDFS_MAGIC)
		snprintf(name, sizeof(name), "anon_inode:[pidfd]");
	else if (file->magic == ANON_INODE_FS_MAGIC)
		snprintf(name, sizeof(name), "anon_inode:%.*s", file->name_bytes, file->name);
	else
		name_path(name, file);

	struct known *known = known_create(file->id, file->header.time_ns, name, strlen(name) + 1);

	if (known)
		known->is_cut = file->flags & FILE_CUT;
	return known;
}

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

static bool add_string(detail_text *out, char slot, const char *text)
{
	return add(out, slot, false, text, strlen(text));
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

static bool add_fd_pair(detail_text *out, char slot, struct known_table *files,
			const struct fd_pair_item *pair)
{
	for (size_t i = 0; i < ARRAY_SIZE(pair->fds); i++) {
		const struct known *file =
			pair->file_ids[i] ? known_table_find(files, pair->file_ids[i]) : NULL;
		char text[256];

		if (file)
			snprintf(text, sizeof(text), "%d<%s>", pair->fds[i],
				 (const char *)file->data);
		else
			snprintf(text, sizeof(text), "%d", pair->fds[i]);
		if (!add_string(out, slot, text))
			return false;
	}
	return true;
}

static bool add_timespec(detail_text *out, char slot, const struct item *item)
{
	const int32_t *narrow = (const void *)(item + 1);
	const int64_t *wide = (const void *)(item + 1);
	bool is_wide = item->bytes == 2 * sizeof(*wide);
	char text[48];

	snprintf(text, sizeof(text), "%" PRId64 ".%09" PRId64, is_wide ? wide[0] : narrow[0],
		 is_wide ? wide[1] : narrow[1]);
	return add_string(out, slot, text);
}

static bool add_item(detail_text *out, struct known_table *files, const struct item *item)
{
	char slot = item->slot == ITEM_RESULT ? DETAIL_RESULT : DETAIL_ARG(item->slot);
	const void *data = item + 1;
	const struct known *file;
	size_t length;

	switch (item->fetch) {
	case FETCH_FD:
		file = known_table_find(files, *(const uint64_t *)data);
		return !file ||
		       add(out, slot, file->is_cut, (const char *)file->data, file->bytes - 1);
	case FETCH_STRING:
		length = strnlen(data, item->bytes);
		return add(out, slot, item->is_cut || length == item->bytes, data, length);
	case FETCH_ARGV:
		return add_list(out, slot, item->is_cut, data, item->bytes);
	case FETCH_SOCKADDR:
		return item->bytes < sizeof(sa_family_t) ||
		       add_string(out, slot, format_sockaddr(data, item->bytes).text);
	case FETCH_TIMESPEC:
		return add_timespec(out, slot, item);
	case FETCH_FD_PAIR_OUT:
		return add_fd_pair(out, slot, files, data);
	default:
		return true;
	}
}

bool describe_items(detail_text *out, struct known_table *files, const void *items, size_t bytes)
{
	for (size_t at = 0; at < bytes;) {
		const struct item *item = (const void *)((const char *)items + at);

		if (!add_item(out, files, item))
			return false;
		at += sizeof(*item) + align_up(item->bytes, 8);
	}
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
