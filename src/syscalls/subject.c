/* Which of a call's details says what it is on. */
#include <fcntl.h>
#include <sys/socket.h>

#include "syscalls/addresses.h"
#include "syscalls/syscalls.h"
#include "syscalls/table.h"

static const char *text_of(struct details details, int index)
{
	return index < 0 ? NULL : details_find(details, DETAIL_ARG(index));
}

static const char *join(const char *directory, const char *path, struct subject_buffer *buffer)
{
	while (path[0] == '.' && (path[1] == '/' || !path[1]))
		path += 1 + strspn(path + 1, "/");
	if (!*path)
		return directory;

	size_t directory_bytes = strcmp(directory, "/") ? strlen(directory) : 0;
	size_t path_bytes = strlen(path) + 1;

	if (directory_bytes + 1 + path_bytes > sizeof(buffer->text))
		return path;

	char *end = mempcpy(buffer->text, directory, directory_bytes);

	*end++ = '/';
	memcpy(end, path, path_bytes);
	return buffer->text;
}

static const char *fd_name(const struct syscall_layout *layout, const uint64_t *args,
			   struct details details)
{
	for (int i = 0; i != SYSCALL_ARGS; i++) {
		enum arg_kind kind = layout->registers[i];

		if (kind == ARG_FD || (kind == ARG_DIRFD && (int32_t)args[i] != AT_FDCWD) ||
		    (kind == ARG_MAP_FD && i && map_uses_fd(args[i - 1])))
			return text_of(details, i);
	}
	return details_find(details, DETAIL_RESULT);
}

/* Where the call connects, binds or sends to. A netlink address says less than its socket does. */
static const char *address_given(const struct syscall_layout *layout, struct details details,
				 struct subject_buffer *buffer)
{
	int index = layout->registers[1] == ARG_MSGHDR ? 1 : layout_find(layout, ARG_ADDR, 0);
	struct sockaddr_storage address;

	if (index < 0 || !(layout->passing[index] & PASS_IN))
		return NULL;

	size_t bytes = details_unpack(details, DETAIL_AT_ENTRY(index), DETAIL_ADDRESS, &address,
				      sizeof(address));

	if (bytes < sizeof(address.ss_family))
		return text_of(details, index);
	if (address.ss_family != AF_INET && address.ss_family != AF_INET6 &&
	    address.ss_family != AF_UNIX && address.ss_family != AF_VSOCK)
		return NULL;
	stpcpy(buffer->text, address_of_sockaddr(&address, bytes).text);
	return buffer->text;
}

const char *syscall_subject(struct syscall_id syscall, const uint64_t args[SYSCALL_ARGS],
			    struct details details, struct subject_buffer *buffer)
{
	if (!details.bytes)
		return NULL;

	struct syscall_layout layout = syscall_layout(syscall);
	int index = layout_find(&layout, ARG_PATH, 0);

	if (index < 0) {
		const char *address = address_given(&layout, details, buffer);

		return address ? address : fd_name(&layout, args, details);
	}

	const char *path = text_of(details, index);
	bool has_directory = index && layout.registers[index - 1] == ARG_DIRFD;
	const char *directory = has_directory ? text_of(details, index - 1) : NULL;

	/* A NULL path means the descriptor itself. One that could not be read is unknown. */
	if (!path)
		return args[index] ? NULL : directory;
	if (directory && *path != '/')
		return join(directory, path, buffer);
	return *path ? path : NULL;
}

const char *syscall_path(struct syscall_id syscall, struct details details)
{
	struct syscall_layout layout = syscall_layout(syscall);

	return text_of(details, layout_find(&layout, ARG_PATH, 0));
}

const char *syscall_fd_name(struct syscall_id syscall, const uint64_t args[SYSCALL_ARGS],
			    struct details details)
{
	struct syscall_layout layout = syscall_layout(syscall);

	return fd_name(&layout, args, details);
}
