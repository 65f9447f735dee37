#include "store/output.h"

#include "base/numbers.h"
#include "base/units.h"
#include "store/file.h"
#include "store/kind.h"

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
						    .compress = options->compress };
	int rc = perf_writer_create(file->fd, &format, &file->writer, err);

	if (rc < 0)
		return error_wrap(err, rc, "%s", file->name);
	file->sink = perf_writer_sink(file->writer);
	return 0;
}

int recording_file_write(void *file, const struct event *event, struct cb_error *err)
{
	const struct recording_file *to = file;
	int rc = sink_write(&to->sink, event, err);

	return rc < 0 ? error_wrap(err, rc, "%s", to->name) : 0;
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

int recording_file_check_size(const struct recording_file *file,
			      const struct output_options *options, uint64_t earlier_bytes,
			      struct cb_error *err)
{
	if (!options->max_bytes ||
	    earlier_bytes + perf_writer_bytes(file->writer) + LARGE_EVENT_BYTES <=
		    options->max_bytes)
		return 0;
	options->say("stopped at the --max-size of %s", format_size(options->max_bytes).text);
	return error_set(err, -ECANCELED, "the recording has reached its size");
}

/* ---- One file or stream ---- */

struct plain {
	const struct output_options *options;
	struct recording_file file;
};

static int plain_open(void *state, const struct output_options *options,
		      const struct stream_info *info, struct cb_error *err)
{
	struct plain *plain = state;

	plain->options = options;
	TRY(recording_file_create(&plain->file, options->path, options, err));
	return recording_file_start(&plain->file, options, info, err);
}

static int plain_write(void *state, const struct event *event, struct cb_error *err)
{
	struct plain *plain = state;

	TRY(recording_file_check_size(&plain->file, plain->options, 0, err));
	return recording_file_write(&plain->file, event, err);
}

static int plain_close(void *state, struct cb_error *err)
{
	struct plain *plain = state;

	TRY(recording_file_finish(&plain->file, err));
	plain->options->say("wrote %s to %s",
			    format_size(perf_writer_bytes(plain->file.writer)).text,
			    plain->file.name);
	return 0;
}

static void plain_deinit(void *state)
{
	recording_file_deinit(&((struct plain *)state)->file);
}

static const struct output_kind plain_output = { sizeof(struct plain), plain_open, plain_write,
						 plain_close, plain_deinit };

/* ---- Any kind ---- */

struct output {
	const struct output_kind *kind;
	void *state;
	struct stream_info info; /* with copies of its strings */
	int result;		 /* of the write that ended the run */
};

int output_open(const struct output_options *options, const struct stream_info *info,
		struct output **out, struct cb_error *err)
{
	scoped(output) struct output *output = calloc(1, sizeof(*output));

	if (!output)
		return error_no_memory(err);
	output->kind = extent_is_set(options->last)	? &flight_output
		       : extent_is_set(options->rotate) ? &rotating_output
							: &plain_output;
	output->state = calloc(1, output->kind->state_bytes);
	output->info = *info;
	output->info.scope = strdup(info->scope);
	output->info.filter = strdup(info->filter);
	if (!output->state || !output->info.scope || !output->info.filter)
		return error_no_memory(err);
	TRY(output->kind->open(output->state, options, &output->info, err));
	*out = move(output);
	return 0;
}

void output_destroy(struct output *output)
{
	if (!output)
		return;
	if (output->state)
		output->kind->deinit(output->state);
	free(output->state);
	free((char *)output->info.scope);
	free((char *)output->info.filter);
	free(output);
}

static int write_event(void *context, const struct event *event, struct cb_error *err)
{
	struct output *output = context;

	if (output->result < 0)
		return error_system(err, output->result, "the recording has ended");
	output->result = output->kind->write(output->state, event, err);
	return output->result;
}

struct sink output_sink(struct output *output)
{
	return (struct sink){ write_event, output };
}

int output_close(struct output *output, struct cb_error *err)
{
	return output->kind->close(output->state, err);
}
