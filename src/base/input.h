/* A file or a pipe, read forwards through a buffer that only grows as far as its largest item. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

struct input {
	int fd;
	bool is_seekable;
	uint64_t size;	 /* of a seekable input */
	uint64_t offset; /* of the next byte */
	uint8_t *buffer;
	size_t capacity;
	size_t start; /* buffer[start] is the next byte */
	size_t end;
};

/* "-" is standard input. input_deinit() is due also after a failure. */
int input_open(struct input *input, const char *path, struct cb_error *err);

/* The same for a descriptor, which it takes over, or for -1 with errno set. */
int input_open_fd(struct input *input, int fd, struct cb_error *err);
void input_deinit(struct input *input);

static inline void cleanup_input(struct input *input)
{
	input_deinit(input);
}

/* What messages call a path. */
static inline const char *input_name(const char *path)
{
	return strcmp(path, "-") == 0 ? "standard input" : path;
}

/* The buffered bytes. They stay where they are until the next call that reads. */
static inline const uint8_t *input_bytes(const struct input *input)
{
	return input->buffer + input->start;
}

static inline size_t input_available(const struct input *input)
{
	return input->end - input->start;
}

/* Passes bytes that are available. */
static inline void input_advance(struct input *input, size_t size)
{
	input->start += size;
	input->offset += size;
}

int input_refill(struct input *input, size_t size, struct cb_error *err);

/* Makes `size` bytes available: 1 if so, 0 if the input ends before, or an error. */
static inline int input_need(struct input *input, size_t size, struct cb_error *err)
{
	return input_available(input) >= size ? 1 : input_refill(input, size, err);
}

/* Passes any number of bytes. The results are those of input_need(). */
int input_skip(struct input *input, uint64_t size, struct cb_error *err);

/* Copies a pipe of which nothing has been passed into a temporary file, and goes on with that. */
int input_make_seekable(struct input *input, struct cb_error *err);

/* Makes every byte available, of an input of which nothing has been passed. */
static inline int input_need_all(struct input *input, struct cb_error *err)
{
	TRY(input_make_seekable(input, err));
	return input_need(input, input->size, err);
}

/* Only for a seekable input. */
void input_seek(struct input *input, uint64_t offset);
