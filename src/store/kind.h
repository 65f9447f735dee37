/* What the kinds of output share. */
#pragma once

#include "formats/perf/own/writer.h"
#include "store/output.h"

struct output_kind {
	size_t state_bytes; /* the state starts as zeroes; `deinit` follows also a failed `open` */
	/* `options` and `info` outlast the state. */
	int (*open)(void *state, const struct output_options *options,
		    const struct stream_info *info, struct cb_error *err);
	int (*write)(void *state, const struct event *event, struct cb_error *err);
	int (*close)(void *state, struct cb_error *err);
	void (*deinit)(void *state);
};

extern const struct output_kind rotating_output;
extern const struct output_kind flight_output;

/* One recording being written. All zeroes is none. Its errors start with its name. */
struct recording_file {
	const char *name;
	int fd;
	bool is_stream;
	struct perf_writer *writer;
	struct sink sink;
};

/* Creates the file. `path` is borrowed. */
int recording_file_create(struct recording_file *file, const char *path,
			  const struct output_options *options, struct cb_error *err);
int recording_file_start(struct recording_file *file, const struct output_options *options,
			 const struct stream_info *info, struct cb_error *err);
int recording_file_write(void *file, const struct event *event, struct cb_error *err);
int recording_file_finish(struct recording_file *file, struct cb_error *err);
void recording_file_deinit(struct recording_file *file);

/* Fails with -ECANCELED, and says so, if one more event might pass the options' `max_bytes`. */
int recording_file_check_size(const struct recording_file *file,
			      const struct output_options *options, uint64_t earlier_bytes,
			      struct cb_error *err);

/* Whether there has been a request since the last call. */
static inline bool take_request(const struct output_options *options, sig_atomic_t *seen)
{
	sig_atomic_t before = *seen;

	*seen = options->requests ? *options->requests : 0;
	return *seen != before;
}
