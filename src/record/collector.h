/*
 * The recorder's first thread. It empties the rings and the sideband in time order into a queue,
 * and detaches the programs when the time is up. It touches no file and waits for no other thread:
 * while the queue is full it leaves the rings alone, and the kernel counts what it drops.
 */
#pragma once

#include "record/programs.h"
#include "record/queue.h"
#include "record/sideband.h"

#define LOSS_TOTALS (DROPPED_KINDS + 1)

struct collector {
	struct programs *programs;
	struct scope *scope;
	const struct record_options *options;
	struct queue *queue;
	struct sideband sideband;
	int epoll;
	int wake_fd;
	int command_fd;	      /* a pidfd, or -1 */
	uint64_t end_ns;      /* atomic */
	uint64_t attached_ns; /* in the stream, when every running thread had been found; or 0 */
	bool has_planned_end;
	bool is_finishing; /* the rings are emptied for the last time, however full the queue */
	uint64_t stream_ns;
	uint64_t tick_ns;
	uint64_t visit_ns;
	uint64_t
		told_changes; /* of shared.code_changes, those that the sideband cannot have lost */
	uint64_t losses[LOSS_TOTALS]; /* as last reported */
};

/* What it is given must outlive it. It is deinited even on failure. */
int collector_init(struct collector *collector, struct programs *programs, struct scope *scope,
		   const struct record_options *options, struct queue *queue, struct cb_error *err);
void collector_deinit(struct collector *collector);

/* Has the recording follow a command that is about to exec, and end with it. */
int collector_follow(struct collector *collector, int pidfd, struct cb_error *err);

/* Records until the end. The programs must be in PHASE_RECORDING. */
int collector_run(struct collector *collector, struct cb_error *err);

/* Has the recording end at a time at the latest. Safe in any thread and in a signal handler. */
void collector_end_by(struct collector *collector, uint64_t end_ns);
