#include "base/input.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/numbers.h"
#include "base/scoped.h"

#define FIRST_CAPACITY (256 * KIB)

int input_open(struct input *input, const char *path, struct cb_error *err)
{
	return input_open_fd(input,
			     strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
						    : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY),
			     err);
}

int input_open_fd(struct input *input, int fd, struct cb_error *err)
{
	struct stat status;

	*input = (struct input){ .fd = fd };
	if (input->fd < 0 || fstat(input->fd, &status) < 0)
		return error_set(err, -errno, "%s", error_describe(-errno));
	if (isatty(input->fd))
		return error_set(err, -EINVAL, "a terminal, not a recording");
	input->is_seekable = S_ISREG(status.st_mode);
	input->size = input->is_seekable ? status.st_size : 0;
	input->capacity = FIRST_CAPACITY;
	input->buffer = malloc(input->capacity);
	return input->buffer ? 0 : error_no_memory(err);
}

void input_deinit(struct input *input)
{
	if (input->fd > 0 || input->buffer)
		close(input->fd);
	free(input->buffer);
	*input = (struct input){};
}

/* The buffer doubles only when it is full, so a false length cannot make it large. */
static bool make_room(struct input *input)
{
	if (input->start) {
		memmove(input->buffer, input_bytes(input), input_available(input));
		input->end -= input->start;
		input->start = 0;
	}
	if (input->end < input->capacity)
		return true;

	size_t capacity = max_u64(2 * input->capacity, FIRST_CAPACITY);
	uint8_t *larger = realloc(input->buffer, capacity);

	if (!larger)
		return false;
	input->buffer = larger;
	input->capacity = capacity;
	return true;
}

int input_refill(struct input *input, size_t size, struct cb_error *err)
{
	if (input->is_seekable &&
	    (input->offset > input->size || size > input->size - input->offset))
		return 0;
	while (input_available(input) < size) {
		if (!make_room(input))
			return error_no_memory(err);

		uint8_t *free_part = input->buffer + input->end;
		size_t room = input->capacity - input->end;
		ssize_t count = input->is_seekable ? pread(input->fd, free_part, room,
							   (off_t)(input->offset + input->end))
						   : read(input->fd, free_part, room);

		if (count == 0)
			return 0;
		if (count < 0 && errno != EINTR)
			return error_errno(err, "read");
		input->end += count > 0 ? count : 0;
	}
	return 1;
}

int input_skip(struct input *input, uint64_t size, struct cb_error *err)
{
	while (size) {
		int rc = input_need(input, 1, err);
		size_t step = min_u64(size, input_available(input));

		if (rc <= 0)
			return rc;
		input_advance(input, step);
		size -= step;
	}
	return 1;
}

int input_make_seekable(struct input *input, struct cb_error *err)
{
	if (input->is_seekable)
		return 0;

	scoped(file) FILE *copy = tmpfile();
	int rc;

	if (!copy)
		return error_errno(err, "make a temporary file");
	while ((rc = input_need(input, 1, err)) > 0 &&
	       fwrite(input_bytes(input), input_available(input), 1, copy))
		input_advance(input, input_available(input));
	TRY(rc);
	if (ferror(copy) || fflush(copy) != 0 || dup3(fileno(copy), input->fd, O_CLOEXEC) < 0)
		return error_errno(err, "copy the input to a temporary file");
	input->is_seekable = true;
	input->size = input->offset;
	input->offset = input->start = input->end = 0;
	return 0;
}

void input_seek(struct input *input, uint64_t offset)
{
	if (offset >= input->offset && offset - input->offset <= input_available(input)) {
		input_advance(input, offset - input->offset);
		return;
	}
	input->offset = offset;
	input->start = input->end = 0;
}
