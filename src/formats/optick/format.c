#include "formats/format.h"
#include "formats/optick/dump.h"
#include "formats/optick/parse.h"
#include "formats/optick/reader.h"

struct optick_source {
	struct optick_capture capture;
	struct stream_info info;
};

static int open_capture(struct input *input, const char *path, void **state, struct cb_error *err)
{
	struct optick_source *source = *state = calloc(1, sizeof(*source));

	if (!source)
		return error_no_memory(err);
	TRY(input_need_all(input, err));
	TRY(optick_parse(&source->capture, input_bytes(input), input_available(input), err));
	source->info = optick_info(&source->capture);
	return 0;
}

static void destroy(void *state)
{
	optick_deinit(&((struct optick_source *)state)->capture);
	free(state);
}

static const struct stream_info *info(const void *state)
{
	return &((const struct optick_source *)state)->info;
}

static int run(void *state, const struct sink *sink, struct cb_error *warning, struct cb_error *err)
{
	const struct optick_capture *capture = &((struct optick_source *)state)->capture;

	*warning = capture->warning;
	return optick_replay(capture, sink, err);
}

static int dump(struct input *input, const struct dump_options *options, FILE *out,
		struct cb_error *warning, struct cb_error *err)
{
	TRY(input_need_all(input, err));
	return optick_dump(input_bytes(input), input_available(input), options, out, warning, err);
}

const struct format optick_format = { optick_matches, open_capture, destroy, info, run, dump };
const struct format brofiler_format = { brofiler_matches, open_capture, destroy, info, run, dump };
