/* The input is tried both as a log and as the map that names a log's functions. */
#include "consume.h"
#include "formats/xray/dump.h"
#include "formats/xray/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	scoped(free) void *copy = malloc(size + 1);
	struct xray_map map = {};
	struct xray_parser parser;
	struct cb_error warning, err;

	xray_map_read(&map, memcpy(copy, bytes, size), size, &err);
	if (xray_parser_init(&parser, bytes, size, &err) == 0) {
		struct stream_info info = { .scope = "", .filter = "" };
		struct consuming consuming = {};
		struct sink sink = consuming_start(&consuming, &info);

		if (xray_replay(&parser, &map, &sink, &warning, &err) < 0)
			abort();
		consuming_end(&consuming);
	}
	xray_map_deinit(&map);

	scoped(file) FILE *nowhere = fopen("/dev/null", "w");

	xray_dump(bytes, size, &(struct dump_options){ true, true, true, size % 2 }, nowhere,
		  &warning, &err);
	return 0;
}
