/* A recording of any format that we read, as a stream of events with whole, named stacks. */
#pragma once

#include "base/scoped.h"
#include "formats/listing.h"
#include "model/event.h"

struct source;

/* "-" is standard input. */
int source_open(const char *path, struct source **out, struct cb_error *err);
void source_destroy(struct source *source);
DEFINE_SCOPED(source, struct source *, source_destroy)

const struct stream_info *source_info(const struct source *source);

/* Delivers every event, once. A damaged file is read as far as it goes: see source_warning(). */
int source_run(struct source *source, const struct sink *sink, struct cb_error *err);

/* After source_run(): what was wrong with the file and at which offset, or NULL. */
const char *source_warning(const struct source *source);

/* How far source_run() has come, from 0 to 1; negative if the size is unknown. */
double source_progress(const struct source *source);

/* Lists the fields of a file of any format. `warning` is filled in if the file is damaged. */
int source_dump(const char *path, const struct dump_options *options, FILE *out,
		struct cb_error *warning, struct cb_error *err);
