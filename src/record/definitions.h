/*
 * What the kernel's ids stand for: stacks and files. The table mirrors the kernel's own table of
 * the ids that it has sent, slot by slot, so an id retires on both sides when another takes its
 * place, and memory stays bounded.
 */
#pragma once

#include <stdlib.h>

#include "bpf/abi.h"
#include "model/event.h"

struct definition {
	uint32_t references;
	uint32_t bytes; /* of `data` */
	uint64_t id;
	uint64_t defined_ns;
	enum stack_state state;
	bool leaf_is_exact;
	bool is_cut;	 /* for lack of room */
	uint64_t data[]; /* a stack's addresses, or a file's details */
};

struct definitions {
	struct shared *shared;
	/* A record with the old id can arrive just after the one that replaces it. */
	struct {
		struct definition *now, *before;
	} slots[SENT_SLOTS];
	uint64_t bytes;
	uint64_t forgotten_ns; /* when the kernel was told to send everything anew, or 0 */
};

/* With one reference. NULL when out of memory. */
struct definition *definition_create(uint64_t id, uint64_t time_ns, const void *data, size_t bytes);

static inline void definition_release(struct definition *definition)
{
	if (definition && --definition->references == 0)
		free(definition);
}

/* Makes `*holder` a reference to `known`. Either may be NULL. */
static inline void definition_hold(struct definition **holder, struct definition *definition)
{
	if (*holder == definition)
		return;
	if (definition)
		definition->references++;
	definition_release(*holder);
	*holder = definition;
}

/* The user part of a chain. */
static inline struct chain definition_chain(const struct definition *stack)
{
	return (struct chain){
		.user = stack->data,
		.user_count = stack->bytes / sizeof(*stack->data),
		.state = stack->state,
		.leaf_is_exact = stack->leaf_is_exact,
		.user_id = stack->id & ID_IS_HASH ? stack->id : 0,
	};
}

void definitions_deinit(struct definitions *table);

/* Takes over the caller's reference. */
void definitions_add(struct definitions *table, struct definition *definition);

/* NULL if it has retired; the kernel is then told to send it again. */
struct definition *definitions_find(struct definitions *table, uint64_t id);

/* Keeps the table within its budget. `stream_ns` is the time of the records being read. */
void definitions_trim(struct definitions *table, uint64_t stream_ns);
