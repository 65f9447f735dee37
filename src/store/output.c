#include "store/output.h"

#include "base/units.h"
#include "store/output_kind.h"
#include "store/recording_file.h"

/* ---- One file or stream ---- */

struct plain {
	const struct output_options *options;
	struct recording_file file;
	struct size_watch watch;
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

	TRY(size_watch_check(&plain->watch, &plain->file, plain->options, event, err));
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

struct sink output_sink(struct output *output)
{
	return (struct sink){ output->kind->write, output->state };
}

int output_close(struct output *output, struct cb_error *err)
{
	return output->kind->close(output->state, err);
}
