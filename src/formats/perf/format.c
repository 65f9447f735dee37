/* perf.data as a source. */
#include "formats/format.h"
#include "formats/perf/container/record_reader.h"
#include "formats/perf/dump/dump.h"
#include "formats/perf/reader.h"

static int open_reader(struct input *input, const char *path, void **state, struct cb_error *err)
{
	struct perf_reader *reader;

	TRY(perf_reader_create(input, &reader, err));
	*state = reader;
	return 0;
}

static void destroy(void *state)
{
	perf_reader_destroy(state);
}

static const struct stream_info *info(const void *state)
{
	return perf_reader_info(state);
}

static int run(void *state, const struct sink *sink, struct cb_error *warning, struct cb_error *err)
{
	TRY(perf_reader_run(state, sink, err));
	if (perf_reader_warning(state))
		error_format(warning, "%s", perf_reader_warning(state));
	return 0;
}

const struct format perf_format = { perf_recognises, open_reader, destroy, info, run, perf_dump };
