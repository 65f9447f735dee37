/* Gives its input, as the text of one format, to the check that stands before libtraceevent. */
#include "formats/perf/container/event_types.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct tracepoint_format format = { "system", (const char *)data, size };
	struct perf_metadata metadata = {};
	struct event_types types = {};
	struct cb_error err;

	tracing_data_write(metadata_start_feature(&metadata, FEATURE_TRACING_DATA), &format, 1);
	if (event_types_update(&types, &metadata, &err) < 0)
		abort();
	event_types_deinit(&types);
	metadata_deinit(&metadata);
	return 0;
}
