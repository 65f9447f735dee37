/* The fields of a capture, and the writer's state. Private to this folder. */
#pragma once

#include "formats/optick/writer.h"

#define OPTICK_CHUNK_BYTES 65536

/* Where a stack's addresses are, once it has been used. */
struct address_run {
	uint32_t first;
	uint32_t count;
};

struct optick_encoder {
	const struct optick_contents *contents;
	const struct stream_totals *totals;
	gzFile out;
	/* A response starts with its size, so it is made twice: first only to be measured. */
	bool is_measuring;
	bool is_out_of_memory;
	uint64_t size;
	size_t chunk_bytes;
	uint8_t chunk[OPTICK_CHUNK_BYTES];

	VEC(uint64_t) tids;	/* by thread index; made unique in their upper half */
	struct intern syscalls; /* by id; they follow the tags among the descriptions */
	struct intern modules;
	VEC(bool) used_frames;
	VEC(struct address_run) runs; /* by stack index */
	VEC(uint64_t) addresses;
};

void optick_put_slowly(struct optick_encoder *to, const void *bytes, size_t size);

static inline void optick_put(struct optick_encoder *to, const void *bytes, size_t size)
{
	if (to->is_measuring) {
		to->size += size;
	} else if (size <= sizeof(to->chunk) - to->chunk_bytes) {
		memcpy(to->chunk + to->chunk_bytes, bytes, size);
		to->chunk_bytes += size;
	} else {
		optick_put_slowly(to, bytes, size);
	}
}

static inline void optick_put32(struct optick_encoder *to, uint32_t value)
{
	optick_put(to, &value, sizeof(value));
}

static inline void optick_put64(struct optick_encoder *to, uint64_t value)
{
	optick_put(to, &value, sizeof(value));
}

static inline void optick_put_text(struct optick_encoder *to, const char *text)
{
	optick_put32(to, strlen(text));
	optick_put(to, text, strlen(text));
}

/* Gives each frame of the pack's stacks its addresses. False when out of memory. */
bool optick_place_stacks(struct optick_encoder *to);

void optick_put_symbols(struct optick_encoder *to);

/* The stacks of switches, or all the others. */
void optick_put_stacks(struct optick_encoder *to, bool of_switches);
uint64_t optick_stack_words(const struct optick_encoder *to, bool of_switches);
