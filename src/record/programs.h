/* The BPF programs, their maps and their rings. Nothing is pinned: they die with us. */
#pragma once

#include "record/hooks.h"
#include "record/options.h"
#include "record/ring.h"
#include "runtimes/runtimes.h"

#define DEFAULT_SAMPLE_HZ 999
#define DEFAULT_SAMPLED_HZ 99 /* with --sampled, which is meant to stay on */
#define MAX_SAMPLE_HZ 20000
#define MIN_BUFFER_BYTES (4 * KIB)
#define MAX_BUFFER_BYTES (2 * GIB)

static inline bool is_debugging(void)
{
	return getenv("CALLBOARD_DEBUG");
}

struct tracer;

struct programs {
	const struct record_options *options;
	struct tracer *skeleton;
	struct shared *shared;
	struct sum_slot *sums; /* SUM_SETS * SUM_WAYS of them with --summary, else NULL */
	VEC(struct ring) rings;
	struct hooks hooks;
	uint32_t sample_hz;
};

/* Loads and attaches, in PHASE_IDLE. `programs` starts zeroed and is deinited even on failure. */
int programs_init(struct programs *programs, const struct record_options *options,
		  const struct scope *scope, struct cb_error *err);
/* Only the memory that the programs would share with us. */
int programs_init_for_replay(struct programs *programs, const struct record_options *options,
			     struct cb_error *err);
void programs_deinit(struct programs *programs);

/* PHASE_ENDED also detaches the hooks. For any thread; it never blocks. */
void programs_set_phase(struct programs *programs, enum phase phase);

/* Has a process traced from its next exec on. */
int programs_arm(struct programs *programs, int pidfd, struct cb_error *err);

/* While waiting for a cgroup: the verdict on one. */
void programs_accept_cgroup(struct programs *programs, uint64_t id);
void programs_reject_cgroup(struct programs *programs, uint64_t id);

struct runtimes_kernel programs_for_runtimes(struct programs *programs);

/* A ring with the id of each traced thread that may have changed its root folder. */
int programs_new_roots_fd(const struct programs *programs);

/* A descriptor on which each byte that is read runs the task iterator for one task. */
int programs_open_iterator(struct programs *programs, struct cb_error *err);

/* How often the kernel has skipped a program, or refused it a traced task's storage. */
uint64_t programs_skipped(const struct programs *programs);
