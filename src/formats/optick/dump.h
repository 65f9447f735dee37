/* Lists an Optick capture: its responses, and what Optick's reader makes of them. */
#pragma once

#include "formats/listing.h"

/* A damaged capture is listed as far as it goes, and `warning` then says where it stopped. */
int optick_dump(const void *bytes, size_t size, const struct dump_options *options, FILE *out,
		struct cb_error *warning, struct cb_error *err);
