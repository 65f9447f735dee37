/* What /proc says of a process that was running before we looked. It may be gone at any time. */
#pragma once

#include <stddef.h>

#include "model/event.h"

/* Sends an mmap event for each executable mapping; none if the thread is gone. */
int procfs_read_mappings(uint32_t pid, uint32_t tid, uint64_t time_ns, const struct sink *sink,
			 struct cb_error *err);

/* Reads a line of a maps file. The path points into it. False unless it is executable memory. */
bool procfs_parse_mapping(char *line, struct mmap_event *out);

/* Fills `argv` as struct process_event has it, and returns the bytes used. */
size_t procfs_read_argv(uint32_t tid, char *argv, size_t capacity);

/* Leaves `comm` as it is if the thread is gone. */
void procfs_read_comm(uint32_t tid, char *comm, size_t capacity);
