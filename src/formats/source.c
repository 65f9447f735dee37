#include "formats/source.h"

#include "base/numbers.h"
#include "formats/format.h"

static const struct format *const formats[] = {
	&perf_format,
	&optick_format,
	&brofiler_format,
	&xray_format,
};

struct source {
	char *path;
	struct input input;
	const struct format *format;
	void *state;
	struct cb_error warning;
};

static int open_input(struct input *input, const char *path, const struct format **format,
		      struct cb_error *err)
{
	TRY(input_open(input, path, err));
	TRY(input_need(input,
		       input->is_seekable ? min_u64(input->size, FORMAT_HEAD_BYTES)
					  : FORMAT_HEAD_BYTES,
		       err));
	if (!input_available(input))
		return error_set(err, -EBADMSG, "it is empty");
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		*format = formats[i];
		if (formats[i]->recognises(input_bytes(input), input_available(input)))
			return 0;
	}
	return error_set(err, -EBADMSG, "not a recording: no known magic number at offset 0x0");
}

int source_dump(const char *path, const struct dump_options *options, FILE *out,
		struct cb_error *warning, struct cb_error *err)
{
	scoped(input) struct input input = {};
	const struct format *format;
	int rc = open_input(&input, path, &format, err)
			 ?: format->dump(&input, options, out, warning, err);

	return rc < 0 ? error_wrap(err, rc, "%s", input_name(path)) : 0;
}

int source_open(const char *path, struct source **out, struct cb_error *err)
{
	scoped(source) struct source *source = calloc(1, sizeof(*source));

	if (!source || !(source->path = strdup(path)))
		return error_no_memory(err);

	int rc = open_input(&source->input, path, &source->format, err)
			 ?: source->format->open(&source->input, source->path, &source->state, err);

	if (rc < 0)
		return error_wrap(err, rc, "%s", input_name(path));
	*out = move(source);
	return 0;
}

void source_destroy(struct source *source)
{
	if (!source)
		return;
	if (source->state)
		source->format->destroy(source->state);
	input_deinit(&source->input);
	free(source->path);
	free(source);
}

const struct stream_info *source_info(const struct source *source)
{
	return source->format->info(source->state);
}

int source_run(struct source *source, const struct sink *sink, struct cb_error *err)
{
	return source->format->run(source->state, sink, &source->warning, err);
}

const char *source_warning(const struct source *source)
{
	return *source->warning.message ? source->warning.message : NULL;
}

double source_progress(const struct source *source)
{
	const struct input *input = &source->input;

	return input->size ? (double)min_u64(input->offset, input->size) / input->size : -1;
}
