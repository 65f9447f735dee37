/* Why a signal ended a process, in words. */
#pragma once

#include "model/processes.h"

/* Notes what an EVENT_SIGNAL says about the end of its process. */
void death_follow(struct death *death, const struct signal_event *signal);

bool process_was_killed(const struct traced_process *process);

/* The kernel raised it for something that the code did, or the process aborted itself. */
bool signal_is_crash(const struct signal_info *info, uint32_t sender_pid, uint32_t pid);
bool process_has_crashed(const struct traced_process *process);

struct death_text {
	char text[160];
};

/*
 * For a process that was killed: "SIGTERM from pid 4711", "SIGSEGV (SEGV_MAPERR) at address 0x8",
 * "the OOM killer (out of memory at its cgroup's limit of 64.0 MB)".
 */
struct death_text death_cause(const struct traced_process *process);
