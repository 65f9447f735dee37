/* The structures that arguments point to, as data: what to fetch of them, and what to show. */
#pragma once

#include "syscalls/details.h"
#include "syscalls/table.h"

#define WORD_SIZED 0xff /* as wide as the ABI's long */

struct field {
	const char *name; /* NULL ends a list */
	uint8_t kind;	  /* enum arg_kind; may be a structure's */
	uint8_t bytes;	  /* or WORD_SIZED */
	bool is_optional; /* not shown if it is zero */
	uint16_t offsets[ABI_COUNT];
};

struct structure {
	/* Of one that has more fields than these, only as far as they reach. */
	uint16_t bytes[ABI_COUNT];
	bool has_more;
	const struct field *fields; /* NULL for a number, or a kind that has a form of its own */
};

/* Any kind has one, since any number may lie in memory. */
const struct structure *structure_of(enum arg_kind kind);

static inline size_t abi_word_bytes(enum abi abi)
{
	return abi_is_32_bit(abi) ? 4 : 8;
}

/* A copy of some of a program's memory. */
struct memory {
	enum abi abi;
	const uint8_t *bytes;
	size_t size;
};

/* What lies from `offset` on, at most `size` bytes. */
struct memory memory_part(struct memory memory, size_t offset, size_t size);

/* An unsigned number of up to 8 bytes, or WORD_SIZED. What lies past the end counts as zeroes. */
uint64_t memory_number(struct memory memory, size_t offset, size_t bytes);

/* What a register holds: a kind, and how it is passed. */
struct argument {
	uint8_t kind;	 /* enum arg_kind */
	uint8_t passing; /* enum passing */
};

/* What an argument of the kind `of` is for one command: the third of ioctl, say. */
struct variant {
	uint8_t of;
	uint16_t argument; /* as in struct syscall_row */
	uint32_t command;
};

extern const struct variant variants[];
extern const size_t variant_count;

/* For an argument with variants. `variant` is NULL for a command that has none. */
struct argument argument_for_variant(struct argument given, const struct variant *variant);

/* An argument, with its variant chosen if it has any. */
struct argument argument_at(const struct syscall_layout *layout, const uint64_t *args, int index);

/* How to copy what an argument refers to. `content_bytes` is the value of -s. */
struct fetch argument_fetch(struct argument argument, enum abi abi, uint32_t content_bytes);
