/* perf.data as a source. */
#include "formats/format.h"
#include "formats/perf/container/record_reader.h"
#include "formats/perf/dump/dump.h"
#include "formats/perf/reader.h"
#include "resolve/namer.h"
#include "resolve/unwinding.h"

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

/* Another tool's stacks are unwound and named with the binaries that this machine has. */
static int run_foreign(struct perf_reader *reader, const struct sink *sink, struct cb_error *err)
{
	const struct namer_options options = { .is_live = false };
	struct unwinding *unwinding = NULL;
	struct namer *namer;

	TRY(namer_create(&options, *sink, &namer, err));

	int rc = unwinding_create(namer_sink(namer), &unwinding, err);

	if (rc == 0) {
		struct sink first = unwinding_sink(unwinding);

		rc = perf_reader_run(reader, &first, err);
	}
	unwinding_destroy(unwinding);
	namer_destroy(namer);
	return rc;
}

static int run(void *state, const struct sink *sink, struct cb_error *warning, struct cb_error *err)
{
	TRY(info(state)->format_version ? perf_reader_run(state, sink, err)
					: run_foreign(state, sink, err));
	if (perf_reader_warning(state))
		error_format(warning, "%s", perf_reader_warning(state));
	return 0;
}

const struct format perf_format = { perf_recognises, open_reader, destroy, info, run, perf_dump };
