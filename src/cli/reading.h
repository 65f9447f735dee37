/* What every command that reads a recording does with it. */
#pragma once

#include "formats/source.h"
#include "model/correlator.h"

struct argp;
struct report;

/* --native: a child parser whose input is a bool. */
extern const struct argp native_flag;

/* `scoped(reading) struct reading reading = {};` */
struct reading {
	const char *path;
	struct source *source;
	const struct stream_info *info;
	struct correlator *correlator; /* from reading_run() on */
	bool shows_native;	       /* --native */
	bool hides_progress;	       /* for a command that prints while it reads */
};

/* `path` is borrowed. NULL is the default recording and "-" is standard input. */
int reading_open(struct reading *reading, const char *path, struct cb_error *err);

/*
 * Sends the whole recording through a new correlator and finishes it. Shows progress if standard
 * error is a terminal, and prints the warning for a damaged file.
 */
int reading_run(struct reading *reading, const struct correlator_options *options,
		struct cb_error *err);

/* The same for a report that has been started, which is then finished. */
int reading_fill_report(struct reading *reading, struct report *report, struct cb_error *err);

void cleanup_reading(struct reading *reading);
