/* An XRay flight-data-recorder log as a stream of span events. */
#pragma once

#include "formats/xray/map.h"
#include "formats/xray/records.h"
#include "model/event.h"

/*
 * Reads the rest of the log and delivers its events. A function that `map` does not name is "#ID".
 * A damaged log is read as far as it goes, and `warning` then says where it stopped.
 */
int xray_replay(struct xray_parser *parser, const struct xray_map *map, const struct sink *sink,
		struct cb_error *warning, struct cb_error *err);
