/* Reads its input as a perf.data in each way: as a report, as a dump and for repair. */
#include <sys/mman.h>

#include "analysis/report.h"
#include "formats/perf/dump/dump.h"
#include "formats/perf/reader.h"
#include "formats/perf/repair.h"
#include "resolve/resolver.h"

static void read_events(const char *path, size_t choice)
{
	scoped(input) struct input input = {};
	scoped(perf_reader) struct perf_reader *reader = NULL;
	scoped(correlator) struct correlator *correlator = NULL;
	scoped(resolver) struct resolver *resolver = NULL;
	scoped(report) struct report report = { .view = choice % (VIEW_PATH + 1) };
	scoped(file) FILE *nowhere = fopen("/dev/null", "we");
	struct cb_error err;

	if (input_open(&input, path, &err) < 0 || perf_reader_create(&input, &reader, &err) < 0)
		return;

	report_start(&report, perf_reader_info(reader));

	struct correlator_options options = { NULL, report.consumers.items, report.consumers.count,
					      .keeps_tasks = report.keeps_tasks };
	struct stream_info info = *perf_reader_info(reader);

	/* The input must not make us open this machine's files. */
	info.lacks_names = false;
	if (correlator_create(&info, &options, &correlator, &err) < 0 ||
	    resolver_create(&info, &(struct resolver_options){ correlator }, &resolver, &err) < 0)
		return;

	struct sink sink = resolver_sink(resolver);

	if (perf_reader_run(reader, &sink, &err) < 0 || correlator_finish(correlator, &err) < 0)
		return;
	report_finish(&report, correlator);
	(choice / (VIEW_PATH + 1) % 2 ? report_print_text : report_print_json)(&report, nowhere,
									       &err);
}

static void read_records(const char *path, size_t choice)
{
	const struct dump_options options = { true, true, true, choice & 1 };
	scoped(input) struct input input = {};
	scoped(record_reader) struct record_reader records = {};
	scoped(file) FILE *nowhere = fopen("/dev/null", "we");
	scoped(fd) int repaired = memfd_create("repaired", 0);
	struct repair_result result;
	struct cb_error warning, err;

	if (input_open(&input, path, &err) < 0)
		return;
	if (choice & 2)
		perf_dump(&input, &options, nowhere, &warning, &err);
	else if (record_reader_init(&records, &input, &err) == 0 &&
		 perf_repair_check(&records, &err) == 0)
		perf_repair(&records, repaired, &result, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped(fd) int fd = memfd_create("input", 0);
	char path[32];

	if (write(fd, data, size) != (ssize_t)size)
		abort();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	read_events(path, hash_bytes(data, size));
	read_records(path, hash_bytes(data, size));
	return 0;
}
