#include "store/recording_file.h"

#include "base/numbers.h"
#include "base/units.h"
#include "store/file.h"

#define FAST_BYTES_PER_S (100 * MIB)
/* An event with the deepest stack and two paths. */
#define LARGE_EVENT_BYTES (16 * KIB)

int recording_file_create(struct recording_file *file, const char *path,
			  const struct output_options *options, struct cb_error *err)
{
	if (strcmp(path, "-") == 0) {
		*file = (struct recording_file){ "standard output", options->stream_fd, true };
		return 0;
	}
	TRY(file->fd = output_file_create(path, EXISTING_IS_KEPT, &file->is_stream, err));
	file->name = path;
	return 0;
}

int recording_file_start(struct recording_file *file, const struct output_options *options,
			 const struct stream_info *info, struct cb_error *err)
{
	const struct perf_writer_options format = { .info = info,
						    .command_line = options->command_line,
						    .pipe_mode = file->is_stream,
						    .compress = options->compress,
						    .is_ending = options->is_ending };
	int rc = perf_writer_create(file->fd, &format, &file->writer, err);

	return rc < 0 ? error_wrap(err, rc, "%s", file->name) : 0;
}

int recording_file_finish(struct recording_file *file, struct cb_error *err)
{
	int rc = perf_writer_finish(file->writer, err);

	return rc < 0 ? error_wrap(err, rc, "%s", file->name) : 0;
}

void recording_file_deinit(struct recording_file *file)
{
	perf_writer_destroy(file->writer);
	if (file->name)
		close(file->fd);
	*file = (struct recording_file){};
}

int size_watch_look(struct size_watch *watch, const struct recording_file *file,
		    const struct output_options *options, uint64_t time_ns, struct cb_error *err)
{
	uint64_t bytes = watch->earlier_bytes + perf_writer_bytes(file->writer);

	if (time_ns - watch->second_start_ns > NS_PER_S) {
		watch->second_start_ns = time_ns;
		watch->second_start_bytes = bytes;
	} else if (!watch->has_warned && bytes > watch->second_start_bytes + FAST_BYTES_PER_S) {
		watch->has_warned = true;
		options->say("the recording grows by over 100 MB a second; %s",
			     options->compress
				     ? "-e or --summary would keep less"
				     : "-z makes it many times smaller, for little CPU time");
	}
	if (!options->max_bytes || bytes + LARGE_EVENT_BYTES <= options->max_bytes)
		return 0;
	options->say("stopped at the --max-size of %s", format_size(options->max_bytes).text);
	return error_set(err, -ECANCELED, "the recording has reached its size");
}
