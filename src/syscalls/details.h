/*
 * What a call's arguments and result referred to, as text: a path, the name behind a
 * descriptor, a socket address. Recordings store this encoding.
 *
 * It is a run of NUL-terminated items. An item is a slot ('0' to '5' for an argument, 'r' for
 * the result), then '=' or, if the text was cut short, '~', then the text. A slot that holds a
 * list, such as exec's argv, repeats.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define DETAIL_RESULT 'r'
#define DETAIL_ARG(index) ((char)('0' + (index)))

struct details {
	const char *items; /* may be NULL if there are no bytes */
	uint32_t bytes;	   /* the last one is a NUL */
};

struct detail {
	char slot;
	bool is_cut;
	const char *text;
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
