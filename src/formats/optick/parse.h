/* Reads the file of a capture: its header, its compression and its series of responses. */
#pragma once

#include "formats/optick/capture.h"

bool optick_matches(const void *bytes, size_t size);
bool brofiler_matches(const void *bytes, size_t size);

/* The capture borrows the bytes. Call optick_deinit() after a failure too. */
int optick_parse(struct optick_capture *capture, const void *bytes, size_t size,
		 struct cb_error *err);
