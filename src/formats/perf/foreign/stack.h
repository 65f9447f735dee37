/* The stack of another tool's sample: a callchain, hiperf's stack id, or registers and memory. */
#pragma once

#include "formats/perf/own/decode.h"

/* hiperf's tables of stacks, a tree for each process. All zeroes is empty. */
struct hiperf_stacks {
	struct map nodes; /* where each lies in the feature, by pid and slot */
};

int hiperf_stacks_read(struct hiperf_stacks *stacks, const struct perf_metadata *metadata,
		       struct cb_error *err);
void hiperf_stacks_deinit(struct hiperf_stacks *stacks);

#define MAX_CALLCHAIN_ENTRIES (PERF_RECORD_MAX_BYTES / 8)

/* A sample's callchain with its context markers, in our byte order. Returns the length. */
size_t sample_callchain(const struct perf_record *record, const struct perf_sample *sample,
			const struct hiperf_stacks *stacks, uint64_t out[MAX_CALLCHAIN_ENTRIES]);

/* Splits a callchain by its markers. `misc` is that of the sample. */
struct chain chain_from_callchain(const uint64_t *entries, size_t count, uint16_t misc,
				  struct decode_space *space);

/* False if the sample lacks the registers or the memory. `abi` is the kernel's. */
bool sample_snapshot(const struct perf_record *record, const struct perf_sample *sample,
		     enum abi abi, struct snapshot *out);

/* The convention of the sampled thread, as far as the sample tells. */
enum abi sample_abi(const struct perf_sample *sample, enum abi kernel_abi);
