/* The tracker's own state, shared by tracker.c, which follows tasks, and tracker_code.c. */
#pragma once

#include "record/programs.h"
#include "record/queue.h"
#include "record/replaced_code.h"
#include "record/root_catcher.h"
#include "record/teacher.h"
#include "record/titles.h"
#include "runtimes/runtimes.h"

struct member_thread {
	uint32_t pid;
	uint32_t tid; /* during an exec, already the new one */
	uint64_t ended_ns;
};

/* A process with threads in the scope. */
struct member {
	uint32_t thread_count;
	uint64_t cgroup_id; /* in which it was introduced */
	struct perf_map_owner owner;
	bool has_jit;	      /* the stream has been told where its perf map will be */
	bool has_new_program; /* the sideband has told of the exec in progress */
	bool is_stale;	      /* the sideband lost records, perhaps of this process */
	struct title_watch title;
	struct replaced_code replaced;
};

struct tracker {
	struct programs *programs;
	struct scope *scope;
	struct queue *queue;
	/* Those whose mappings we know: members, and others that may yet be moved into the scope.
	 */
	struct processes processes;
	struct unwinder *unwinder;
	struct teacher teacher;
	struct runtimes *runtimes;
	struct root_catcher *catcher;
	struct map threads; /* by the tid in their records */
	struct map members; /* by pid */
	uint32_t command_pid;
	uint64_t lost_ns;    /* when the sideband last lost records */
	bool is_live;	     /* otherwise a replay, whose pids mean nothing here */
	bool has_candidates; /* some members may be of the wrong cgroup: see waiting.h */
};

/* tracker_code.c: what the members map, and the stacks that lie in it. */

int tracker_take_mapping(void *context, const struct event *given, struct cb_error *err);
int tracker_read_mappings(struct tracker *tracker, uint32_t pid, uint32_t tid, uint64_t time_ns,
			  struct cb_error *err);
int tracker_pass_on(struct tracker *tracker, const struct member_thread *thread,
		    const struct record_header *record, uint32_t size, uint64_t time_ns,
		    struct cb_error *err);
int tracker_take_stack(struct tracker *tracker, const struct member_thread *thread,
		       const struct stack_record *stack, uint32_t size, uint64_t time_ns,
		       struct cb_error *err);
int tracker_take_move(struct tracker *tracker, const struct member_thread *thread,
		      const struct move_record *move, uint64_t time_ns, struct cb_error *err);
