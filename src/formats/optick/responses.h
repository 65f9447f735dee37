/* The payloads of a capture's responses. Private to this folder. */
#pragma once

#include "formats/optick/capture.h"

/* Adds a response's contents to the capture. Those that carry nothing for us are skipped. */
int optick_decode_response(struct optick_capture *capture, const struct optick_response *response,
			   struct cursor *in, struct cb_error *err);

/* Such as "CallstackPack"; "Unknown" for a type that Optick does not have. */
const char *optick_response_name(const struct optick_capture *capture, uint32_t type);
