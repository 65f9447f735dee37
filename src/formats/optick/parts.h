/* The payloads of a capture's responses. Private to this folder. */
#pragma once

#include "formats/optick/capture.h"

/* Adds a response's contents to the capture. Those that carry nothing for us are skipped. */
int optick_decode_part(struct optick_capture *capture, const struct optick_part *part,
		       struct cursor *in, struct cb_error *err);
