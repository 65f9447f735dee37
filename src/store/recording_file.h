/* One recording that is being written: its file, its writer, and errors that start with its name.
 */
#pragma once

#include "formats/perf/own/writer.h"
#include "store/options.h"

/* All zeroes is none. */
struct recording_file {
	const char *name;
	int fd;
	bool is_stream;
	struct perf_writer *writer;
};

/* Creates the file. `path` is borrowed. */
int recording_file_create(struct recording_file *file, const char *path,
			  const struct output_options *options, struct cb_error *err);
int recording_file_start(struct recording_file *file, const struct output_options *options,
			 const struct stream_info *info, struct cb_error *err);
int recording_file_finish(struct recording_file *file, struct cb_error *err);
void recording_file_deinit(struct recording_file *file);

static inline int recording_file_write(void *file, const struct event *event, struct cb_error *err)
{
	const struct recording_file *to = file;
	int rc = perf_writer_write(to->writer, event, err);

	return rc < 0 ? error_wrap(err, rc, "%s", to->name) : 0;
}

/* Watches how much a run has written, and how fast. All zeroes is the start. */
struct size_watch {
	uint64_t earlier_bytes; /* in the files before this one */
	uint64_t second_start_ns;
	uint64_t second_start_bytes;
	bool has_warned;
};

int size_watch_look(struct size_watch *watch, const struct recording_file *file,
		    const struct output_options *options, uint64_t time_ns, struct cb_error *err);

/*
 * Before each event. Fails with -ECANCELED, and says so, if that might pass the options'
 * `max_bytes`. Says once that the recording grows very fast.
 */
static inline int size_watch_check(struct size_watch *watch, const struct recording_file *file,
				   const struct output_options *options, const struct event *event,
				   struct cb_error *err)
{
	if (!options->max_bytes && event->kind != EVENT_TICK)
		return 0;
	return size_watch_look(watch, file, options, event->time_ns, err);
}
