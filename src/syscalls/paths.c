#include "syscalls/paths.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/scoped.h"
#include "base/text.h"
#include "syscalls/addresses.h"
#include "syscalls/table.h"

#define JOINED_BYTES (4 * PATH_MAX)
#define UNIX_PREFIX "unix:"
#define DELETED_SUFFIX " (deleted)"

/* Appends the components of `path` to the `length` bytes in `out`. The root has a length of 0. */
static size_t descend(char *out, size_t length, const char *path)
{
	for (size_t bytes; *(path += strspn(path, "/")); path += bytes) {
		bytes = strcspn(path, "/");
		if (bytes == 2 && !memcmp(path, "..", 2)) {
			while (length && out[--length] != '/')
				continue;
		} else if ((bytes != 1 || *path != '.') && length + bytes + 2 <= JOINED_BYTES) {
			out[length++] = '/';
			memcpy(out + length, path, bytes);
			length += bytes;
		}
	}
	out[length] = '\0';
	return length;
}

static size_t join(char *out, const char *directory, const char *path)
{
	return descend(out, *path == '/' ? 0 : descend(out, 0, directory), path);
}

static int add_joined(struct path_set *set, const char *directory, const char *path,
		      struct cb_error *err)
{
	char joined[JOINED_BYTES];
	size_t bytes = join(joined, directory, path) + 1;

	if (bytes > sizeof(set->paths) - set->bytes)
		return error_set(err, -E2BIG, "the paths may have %zu bytes in all",
				 sizeof(set->paths) / 2);
	memcpy(set->paths + set->bytes, joined, bytes);
	set->bytes += bytes;
	return 0;
}

int path_set_add(struct path_set *set, const char *path, struct cb_error *err)
{
	scoped(free) char *directory = *path == '/' ? strdup("/") : get_current_dir_name();

	if (!*path)
		return error_set(err, -EINVAL, "the path is empty");
	if (!directory)
		return error_errno(err, "find the working directory");

	scoped(free) char *real = realpath(path, NULL);

	TRY(add_joined(set, directory, path, err));
	return real ? add_joined(set, "/", real, err) : 0;
}

/* `directory` may be NULL. */
static bool has_path(const struct path_set *set, const char *directory, const char *path)
{
	char joined[JOINED_BYTES];

	if (*path != '/' && (!directory || *directory != '/'))
		return false;
	join(joined, directory, path);
	for (const char *wanted = set->paths; wanted != set->paths + set->bytes;) {
		size_t length = strlen(wanted);
		const char *rest = joined + length;

		if (!strncmp(joined, wanted, length) &&
		    (!*rest || *rest == '/' || !strcmp(rest, DELETED_SUFFIX)))
			return true;
		wanted += length + 1;
	}
	return false;
}

/* The name of a descriptor, or the text of an address. */
static bool has_name(const struct path_set *set, const char *name)
{
	if (!starts_with(name, UNIX_PREFIX))
		return has_path(set, NULL, name);

	const char *arrow = strstr(name, "->" UNIX_PREFIX);
	struct address_text own = address_of_unix(name + strlen(UNIX_PREFIX),
						  (arrow ? (size_t)(arrow - name) : strlen(name)) -
							  strlen(UNIX_PREFIX));

	return has_path(set, NULL, own.text + strlen(UNIX_PREFIX)) ||
	       (arrow && has_path(set, NULL, arrow + strlen("->" UNIX_PREFIX)));
}

static const char *directory_of(const struct call_text *call, const struct syscall_layout *layout,
				int index)
{
	struct details rest = call->details;
	const char *name = NULL;
	struct detail listed;

	if (index && layout->registers[index - 1] == ARG_DIRFD)
		return details_find(call->details, DETAIL_ARG(index - 1));
	if (details_seek(&rest, DETAIL_AT_ENTRY(index), DETAIL_LISTED, &listed))
		detail_listed_fd(&listed, &name);
	return name;
}

static bool text_matches(const struct path_set *set, const struct call_text *call,
			 const struct syscall_layout *layout, int index, const char *text)
{
	bool has_path_next = index + 1 != SYSCALL_ARGS &&
			     layout->registers[index + 1] == ARG_PATH && call->args[index + 1];

	switch (layout->registers[index]) {
	case ARG_PATH:
		return has_path(set, directory_of(call, layout, index), text);
	case ARG_DIRFD:
		return !has_path_next && has_name(set, text);
	case ARG_MAP_FD:
		return index && map_uses_fd(call->args[index - 1]) && has_name(set, text);
	case ARG_FD:
	case ARG_ADDR:
		return has_name(set, text);
	default:
		return false;
	}
}

static bool bytes_match(const struct path_set *set, const struct detail *detail)
{
	uint8_t address[MAX_ADDRESS_BYTES];
	const char *name;

	if (*detail->text == DETAIL_LISTED)
		return detail_listed_fd(detail, &name) >= 0 && has_name(set, name);
	return *detail->text == DETAIL_ADDRESS &&
	       has_name(set, address_of_sockaddr(address,
						 detail_unpack(detail, address, sizeof(address)))
				     .text);
}

bool path_set_matches(const struct path_set *set, const struct call_text *call)
{
	struct syscall_layout layout = syscall_layout(call->syscall);
	struct details rest = call->details;

	for (struct detail detail; details_next(&rest, &detail);) {
		unsigned index = detail.slot - DETAIL_ARG(0);

		if (index < SYSCALL_ARGS ? text_matches(set, call, &layout, (int)index, detail.text)
		    : detail.slot == DETAIL_RESULT ? has_name(set, detail.text)
						   : bytes_match(set, &detail))
			return true;
	}
	return false;
}

bool path_set_awaits_exit(const struct call_text *entry)
{
	struct syscall_layout layout = syscall_layout(entry->syscall);

	for (int i = 0; i != SYSCALL_ARGS; i++)
		if (layout.registers[i] == ARG_PATH && entry->args[i] &&
		    (layout.row->result == RESULT_FD ||
		     !details_find(entry->details, DETAIL_ARG(i))))
			return true;
	return false;
}
