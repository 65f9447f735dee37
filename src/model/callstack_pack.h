/*
 * CallstackPack: every occurrence of a stack in each thread, in time order. The stacks
 * themselves are kept once, by the correlator. All zeroes is an empty pack.
 */
#pragma once

#include "model/consumer.h"

struct callstack_pack {
	VEC(struct thread_occurrences { VEC(struct occurrence) occurrences; }) threads;
};

/* Fills the pack. The correlator must keep its tasks, and outlive the pack's use. */
struct consumer callstack_pack_consumer(struct callstack_pack *pack);
void callstack_pack_deinit(struct callstack_pack *pack);

const struct occurrence *callstack_pack_occurrences(const struct callstack_pack *pack,
						    uint32_t thread_index, size_t *count);
