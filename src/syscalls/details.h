/*
 * What a call's arguments and result referred to. Recordings store this encoding.
 *
 * It is a run of NUL-terminated items. An item is a slot, then '=' or, if it was cut short, '~',
 * then its body. A slot that holds a list, such as exec's argv, repeats.
 *
 *	Slot		Body
 *	'0' to '5', 'r'	Text: the string that an argument points to, or a descriptor's name
 *	'A' to 'F'	An enum detail_type, then bytes as they were when the call began
 *	'a' to 'f', 'g'	The same when it ended; 'g' is for the result
 *
 * Typed bytes are stored with consistent overhead byte stuffing (COBS), which leaves no NUL in
 * them. So a reader can skip any slot or type that it does not know. Recordings of the first
 * release have socket addresses, times and pairs of descriptors as text.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "syscalls/abi.h"
#include "syscalls/fetch.h"

#define DETAIL_RESULT 'r'
#define DETAIL_ARG(index) ((char)('0' + (index)))
#define DETAIL_AT_ENTRY(index) ((char)('A' + (index)))
#define DETAIL_AT_EXIT(index) ((char)('a' + (index)))

struct details {
	const char *items; /* may be NULL if there are no bytes */
	uint32_t bytes;	   /* the last one is a NUL */
};

struct detail {
	char slot;
	bool is_cut;
	const char *text; /* in a typed slot, the type and then the stuffed bytes */
};

/* A call, for the functions that read its details. */
struct call_text {
	struct syscall_id syscall;
	const uint64_t *args; /* SYSCALL_ARGS registers */
	struct details details;
	int64_t ret;
};

/* Takes the first item off `rest`. False when there are no more. */
static inline bool details_next(struct details *rest, struct detail *out)
{
	while (rest->bytes) {
		const char *item = rest->items;
		size_t length = strnlen(item, rest->bytes);

		if (length == rest->bytes)
			break;
		rest->items += length + 1;
		rest->bytes -= length + 1;
		if (length >= 2) {
			*out = (struct detail){ item[0], item[1] == '~', item + 2 };
			return true;
		}
	}
	return false;
}

/* The first text in a slot, or NULL. */
static inline const char *details_find(struct details details, char slot)
{
	for (struct detail detail; details_next(&details, &detail);)
		if (detail.slot == slot)
			return detail.text;
	return NULL;
}

/* The typed slot that describes the descriptor of a text slot. */
static inline char detail_slot_beside(char slot)
{
	return slot == DETAIL_RESULT ? DETAIL_AT_EXIT(SYSCALL_ARGS)
				     : DETAIL_AT_ENTRY(slot - DETAIL_ARG(0));
}

/* Takes items off `rest`, up to and including the next of this slot and type. False without one. */
bool details_seek(struct details *rest, char slot, enum detail_type type, struct detail *out);

/* Copies a typed item's bytes, at most `capacity`. Returns how many it copied. */
size_t detail_unpack(const struct detail *detail, void *out, size_t capacity);

/* The same for the first item of a slot and type; 0 without one. */
size_t details_unpack(struct details details, char slot, enum detail_type type, void *out,
		      size_t capacity);

#define DETAIL_PACKED_BYTES(bytes) ((bytes) + (bytes) / 254 + 5)

/* Writes a typed item, in at most DETAIL_PACKED_BYTES(size). Returns its end. */
char *detail_pack(char *out, char slot, bool is_cut, enum detail_type type, const void *bytes,
		  size_t size);

/* The descriptor of a DETAIL_LISTED item. `name` points into the item. */
int32_t detail_listed_fd(const struct detail *detail, const char **name);
