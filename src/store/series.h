/* The dated files of --rotate and --last: their names, --keep and --on-rotate. */
#pragma once

#include "base/vec.h"
#include "store/file.h"
#include "store/options.h"

struct hook {
	pid_t pid;
	char *path;
};

/* All zeroes may be given to series_deinit(). */
struct series {
	const struct output_options *options;
	char *partial_path; /* of the file that is being written */
	struct name_lock lock;
	uint64_t last_date_ms;
	uint64_t file_count;
	VEC(char *) kept; /* oldest first */
	VEC(struct hook) hooks;
};

int series_init(struct series *series, const struct output_options *options, struct cb_error *err);
void series_deinit(struct series *series);

/* Renames the complete file at `partial_path`. `path` lasts until the next call. */
int series_publish(struct series *series, const char **path, struct cb_error *err);

/* Collects the runs of --on-rotate that have ended, and tells of failures. */
void series_reap(struct series *series);

/* At the end. Runs that take too long are left running, and named. */
void series_await_hooks(struct series *series);
