/*
 * The events with which a part of a stream opens, so that it stands alone. They are a walk over
 * the table of processes, in which each thread keeps its open call and its wait.
 */
#pragma once

#include "model/processes.h"

/* The table must have this observer. */
extern const struct task_observer opening_observer;

/* Takes each event that has a thread, and gives an exit its `entry`. False when out of memory. */
bool opening_follow(struct event *event);

/* For the caller of an exec, whose stack is that of the old program. `thread` may be NULL. */
void opening_follow_exec(struct thread *thread);

/* The entry of the call that a thread is in, or NULL. It lasts until the thread's next event. */
const struct event *opening_call(const struct thread *thread);

int opening_send(const struct processes *table, uint64_t time_ns, const struct sink *sink,
		 struct cb_error *err);
