/* Which of a call's details says what it is on. */
#include <fcntl.h>

#include "syscalls/syscalls.h"
#include "syscalls/table.h"

/* The first register of a kind, or -1. */
static int find_register(const struct syscall_layout *layout, enum arg_kind kind)
{
	for (int i = 0; i != SYSCALL_ARGS; i++)
		if (layout->registers[i] == kind)
			return i;
	return -1;
}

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

const char *syscall_subject(struct syscall_id syscall, const uint64_t args[SYSCALL_ARGS],
			    struct details details, struct subject_buffer *buffer)
{
	if (!details.bytes)
		return NULL;

	struct syscall_layout layout = syscall_layout(syscall);
	int index = find_register(&layout, ARG_PATH);

	if (index < 0) {
		const char *address = text_of(details, find_register(&layout, ARG_ADDR));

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

	return text_of(details, find_register(&layout, ARG_PATH));
}

const char *syscall_fd_name(struct syscall_id syscall, const uint64_t args[SYSCALL_ARGS],
			    struct details details)
{
	struct syscall_layout layout = syscall_layout(syscall);

	return fd_name(&layout, args, details);
}
