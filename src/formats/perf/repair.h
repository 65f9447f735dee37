/* Makes a complete perf.data in file mode from whatever can be read of another. */
#pragma once

#include "formats/perf/container/record_reader.h"

struct repair_result {
	uint64_t kept_records;
	uint64_t dropped_records; /* damaged, or of a type at which perf stops */
	uint64_t bytes;
};

/* Fails for a file that cannot be repaired. */
int perf_repair_check(const struct record_reader *records, struct cb_error *err);

/* Reads `records` from its first record on; its warning then says what was wrong. */
int perf_repair(struct record_reader *records, int fd, struct repair_result *out,
		struct cb_error *err);
