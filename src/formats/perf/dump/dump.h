/* Lists what a perf.data holds, field by field. */
#pragma once

#include "base/input.h"
#include "formats/listing.h"

/* A damaged file is listed as far as it goes, and `warning` then says what was wrong. */
int perf_dump(struct input *input, const struct dump_options *options, FILE *out,
	      struct cb_error *warning, struct cb_error *err);
