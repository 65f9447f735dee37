/* Debug files from the servers that DEBUGINFOD_URLS names, through libdebuginfod if installed. */
#pragma once

#include "binary/binary.h"
#include "binary/worker.h"

/* Set the two limits and leave the rest zero. */
struct debuginfod {
	uint64_t wait_per_file_ns;
	uint64_t wait_left_ns; /* for all files together */
	struct worker worker;
};

void debuginfod_deinit(struct debuginfod *debuginfod);

/* NULL if there is none in time. */
struct binary *debuginfod_fetch(struct debuginfod *debuginfod, const uint8_t *build_id,
				size_t size);
