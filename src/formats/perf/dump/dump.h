/* Lists what a perf.data holds, field by field. */
#pragma once

#include <stdio.h>

#include "formats/listing.h"
#include "formats/perf/container/record_reader.h"

/* Reads `records` from its first record on; its warning then says what was wrong. */
int perf_dump(struct record_reader *records, const struct dump_options *options, FILE *out,
	      struct cb_error *err);
