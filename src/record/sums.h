/*
 * --summary. A call that arrives singly is added up here. A stack and syscall that repeat get a
 * slot in the kernel's table, which then adds up the later ones. Both go out as sum events.
 */
#pragma once

#include "base/map.h"
#include "record/definitions.h"

struct sums {
	struct shared *shared;
	struct sum_slot *slots;
	struct sink sink;
	struct map by_key;
	struct map by_pid;
	bool is_taken[SUM_SETS * SUM_WAYS];
};

void sums_deinit(struct sums *sums);

int sums_add(struct sums *sums, const struct call_record *call, struct definition *stack,
	     struct cb_error *err);

/* Sends a process's sums while their addresses still mean what they did. */
int sums_flush_process(struct sums *sums, uint32_t pid, uint64_t time_ns, bool has_ended,
		       struct cb_error *err);

/* Sends them all, and retires those that have long been idle. For about once a second. */
int sums_flush_all(struct sums *sums, uint64_t time_ns, struct cb_error *err);
