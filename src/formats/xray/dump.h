/* Lists what an XRay log holds, record by record. */
#pragma once

#include "formats/listing.h"

/* A damaged log is listed as far as it goes, and `warning` then says where it stopped. */
int xray_dump(const void *bytes, size_t size, const struct dump_options *options, FILE *out,
	      struct cb_error *warning, struct cb_error *err);
