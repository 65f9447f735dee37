/* A live scope as a stream of events. Frames are addresses: naming them is another stage's job. */
#pragma once

#include "base/scoped.h"
#include "record/command.h"
#include "record/options.h"

struct recorder;

/*
 * Resolves the scope, forks any command, and loads the programs; nothing is recorded or run yet.
 * The options must outlive the recorder. Sets `*is_commands_fault` if the failure is that of
 * command_init() to find or run the program.
 */
int recorder_create(const struct record_options *options, struct recorder **out,
		    bool *is_commands_fault, struct cb_error *err);
void recorder_destroy(struct recorder *recorder);
DEFINE_SCOPED(recorder, struct recorder *, recorder_destroy)

const struct stream_info *recorder_info(const struct recorder *recorder);

/* NULL for a scope that has none. */
struct command *recorder_command(struct recorder *recorder);

/* Starts to record, and then lets the command go. Fails as command_release() does. */
int recorder_start(struct recorder *recorder, struct cb_error *err);

/*
 * After recorder_start(), even one that failed: delivers events on the calling thread until the
 * command or the scope ends, the duration is over, recorder_stop() says so or the sink fails.
 * The programs are then unloaded.
 */
int recorder_run(struct recorder *recorder, const struct sink *sink, struct cb_error *err);

/* Whether the stream has every task of the scope by then. A tick follows as soon as that is so. */
bool recorder_is_attached(const struct recorder *recorder, uint64_t time_ns);

/* Ends the run after a delay at the latest. Safe in any thread and in a signal handler. */
void recorder_stop(struct recorder *recorder, uint64_t delay_ns);
