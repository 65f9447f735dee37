/* The namer's part for data: it names the variable in which a futex lies. */
#pragma once

#include "resolve/names/elf.h"

/* All zeroes is a new one. */
struct variable_names {
	struct map by_address; /* by a hash of that and of the process's generation */
	struct intern texts;
};

/*
 * Sets `out` to "accounts" or "_PyRuntime+0x1a0", valid until the next call; to "" for memory that
 * no symbol covers, such as the heap.
 */
int variable_names_find(struct variable_names *names, struct file_names *files,
			const struct process *process, uint64_t address, const char **out,
			struct cb_error *err);
void variable_names_deinit(struct variable_names *names);
