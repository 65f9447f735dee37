/*
 * What the kernel's ids stand for: stacks and files. The table mirrors the kernel's own table of
 * the ids that it has sent, slot by slot, so an id retires on both sides when another takes its
 * place, and memory stays bounded.
 */
#pragma once

#include <stdlib.h>

#include "bpf/abi.h"
#include "model/event.h"

struct known {
	uint32_t references;
	uint32_t bytes; /* of `data` */
	uint64_t id;
	uint64_t defined_ns;
	enum stack_state state;
	bool leaf_is_exact;
	bool is_cut;	 /* for lack of room */
	uint64_t data[]; /* a stack's addresses, or a file's details */
};

struct known_table {
	struct shared *shared;
	/* A record with the old id can arrive just after the one that replaces it. */
	struct {
		struct known *now, *before;
	} slots[SENT_SLOTS];
	uint64_t bytes;
	uint64_t forgotten_ns; /* when the kernel was told to send everything anew, or 0 */
};

/* With one reference. NULL when out of memory. */
struct known *known_create(uint64_t id, uint64_t time_ns, const void *data, size_t bytes);

static inline void known_release(struct known *known)
{
	if (known && --known->references == 0)
		free(known);
}

/* Makes `*holder` a reference to `known`. Either may be NULL. */
static inline void known_hold(struct known **holder, struct known *known)
{
	if (*holder == known)
		return;
	if (known)
		known->references++;
	known_release(*holder);
	*holder = known;
}

/* The user part of a chain. */
static inline struct chain known_chain(const struct known *stack)
{
	return (struct chain){
		.user = stack->data,
		.user_count = stack->bytes / sizeof(*stack->data),
		.state = stack->state,
		.leaf_is_exact = stack->leaf_is_exact,
		.user_id = stack->id & ID_IS_HASH ? stack->id : 0,
	};
}

void known_table_deinit(struct known_table *table);

/* Takes over the caller's reference. */
void known_table_add(struct known_table *table, struct known *known);

/* NULL if it has retired; the kernel is then told to send it again. */
struct known *known_table_find(struct known_table *table, uint64_t id);

/* Keeps the table within its budget. `stream_ns` is the time of the records being read. */
void known_table_trim(struct known_table *table, uint64_t stream_ns);
