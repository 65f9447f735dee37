#include "api/output.h"

#include <fcntl.h>

#include "api/output_file.h"
#include "formats/perf/writer.h"

struct output {
	const char *name;
	int fd;
	struct perf_writer *writer;
	struct sink sink;
};

int output_open(const struct output_options *options, const struct stream_info *info,
		struct output **out, struct cb_error *err)
{
	scoped(output) struct output *output = calloc(1, sizeof(*output));
	struct perf_writer_options format = { .info = info,
					      .command_line = options->command_line,
					      .compress = options->compress };

	if (!output)
		return error_no_memory(err);
	if (strcmp(options->path, "-") == 0) {
		output->name = "standard output";
		output->fd = options->stream_fd;
		format.pipe_mode = true;
	} else {
		output->name = options->path;
		output->fd = output_file_create(options->path, &format.pipe_mode, err);
		TRY(output->fd);
	}

	int rc = perf_writer_create(output->fd, &format, &output->writer, err);

	if (rc < 0)
		return error_wrap(err, rc, "%s", output->name);
	output->sink = perf_writer_sink(output->writer);
	*out = move(output);
	return 0;
}

void output_destroy(struct output *output)
{
	if (!output)
		return;
	perf_writer_destroy(output->writer);
	cleanup_fd(&output->fd);
	free(output);
}

static int write_event(void *context, const struct event *event, struct cb_error *err)
{
	struct output *output = context;
	int rc = sink_write(&output->sink, event, err);

	return rc < 0 ? error_wrap(err, rc, "%s", output->name) : 0;
}

struct sink output_sink(struct output *output)
{
	return (struct sink){ write_event, output };
}

int output_close(struct output *output, struct cb_error *err)
{
	int rc = perf_writer_finish(output->writer, err);

	return rc < 0 ? error_wrap(err, rc, "%s", output->name) : 0;
}

uint64_t output_bytes(const struct output *output)
{
	return perf_writer_bytes(output->writer);
}
