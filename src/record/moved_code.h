/* Code that is not what perf's record of its mapping says, or that has no such record. */
#pragma once

#include "binary/binaries.h"
#include "bpf/abi.h"

/* Sends the mappings that an mremap has made. `process` may be NULL. */
int moved_code_follow(const struct process *process, const struct move_record *move,
		      uint64_t time_ns, const struct sink *sink, struct cb_error *err);

/*
 * Some programs replace their code by a copy in anonymous memory, to have it on huge pages. If an
 * mmap event is of such a copy, makes it an event of the file.
 */
void moved_code_recognise_copy(struct binaries *binaries, const struct process *process,
			       struct mmap_event *mmap);
