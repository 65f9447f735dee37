/* An Optick capture as a stream of events. Its scopes become spans. */
#pragma once

#include "formats/optick/capture.h"

/* The strings belong to the capture. */
struct stream_info optick_info(const struct optick_capture *capture);

int optick_replay(const struct optick_capture *capture, const struct sink *sink,
		  struct cb_error *err);
