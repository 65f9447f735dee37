/* Turns one event into the records of our format. */
#pragma once

#include "formats/perf/own/schema.h"

/* What the writer remembers of a thread, because later records repeat it. */
struct thread_memory {
	char comm[16];
	uint64_t call_ip;	/* of its last entry */
	uint64_t call_likeness; /* the same, for the compressor */
};

/*
 * Both write at most two records at `out`, which is aligned to 8 bytes, and return their end.
 * `abi` is the kernel's own. Text that would not fit in a record is cut.
 */
uint8_t *encode_event(uint8_t *out, const struct event *event, enum abi abi,
		      struct thread_memory *thread);
uint8_t *encode_info(uint8_t *out, const struct blob *items, uint64_t time_ns);
