/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reads a process's memory, for code that a reader and the recorder both compile. */
#pragma once

#include "bpf/compiler.h"
#include "bpf/runtime_abi.h"

/* In the kernel it is the current task's process, and the pointer is NULL. */
struct runtime_process;

#ifdef __bpf__
INLINE _Bool process_read(struct runtime_process *process, __u64 address, void *bytes, __u64 size)
{
	return !bpf_probe_read_user(bytes, size, (void *)address);
}
#else
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool process_read(struct runtime_process *process, uint64_t address, void *bytes, size_t size);
#endif

/* 0 if it is unreadable. */
INLINE __u64 peek_word(struct runtime_process *process, __u64 address)
{
	__u64 word;

#ifdef __bpf__
	process_read(process, address, &word, sizeof(word)); /* which clears it on failure */
	return word;
#else
	return process_read(process, address, &word, sizeof(word)) ? word : 0;
#endif
}
