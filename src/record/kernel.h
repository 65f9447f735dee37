/* What the running kernel can do, and which of its known bugs concern us. */
#pragma once

#include <stdbool.h>

struct kernel_version {
	char text[65]; /* such as "6.1.27" */
};

/*
 * The upstream release that a kernel was made from. Debian's `uname -r` has a patch level of 0, and
 * the true one in `uname -v`. Ubuntu's has it at the end of /proc/version_signature ("" elsewhere).
 */
struct kernel_version kernel_upstream_version(const char *release, const char *build,
					      const char *signature);
struct kernel_version kernel_running_version(void);

/*
 * Whether reading user memory from an interrupt, as our timer does, can hang the machine. With
 * hardened usercopy, these releases then take a lock that the interrupted code may hold.
 */
bool kernel_version_has_usercopy_deadlock(const struct kernel_version *version);
bool kernel_has_hardened_usercopy(void);

/*
 * Whether a perf event may ask for build ids in its mmap records. An older kernel then also flags
 * the records of every other event as having one, which ruins other profilers' recordings.
 */
bool kernel_keeps_build_ids_apart(void);

/* The first thing that the BPF programs need and the kernel lacks, or NULL. */
const char *kernel_missing_feature(void);

/* The first line of a file of /proc or /sys, or "" if it cannot be read. */
void kernel_read_line(const char *path, char *line, int size);
