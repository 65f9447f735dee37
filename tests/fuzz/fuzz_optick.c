#include "consume.h"
#include "formats/optick/dump.h"
#include "formats/optick/parse.h"
#include "formats/optick/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct optick_capture capture;
	struct cb_error warning, err;

	if (optick_parse(&capture, bytes, size, &err) == 0) {
		struct stream_info info = optick_info(&capture);
		struct consuming consuming = {};
		struct sink sink = consuming_start(&consuming, &info);

		if (optick_replay(&capture, &sink, &err) < 0)
			abort();
		consuming_end(&consuming);
	}
	optick_deinit(&capture);

	scoped(file) FILE *nowhere = fopen("/dev/null", "w");

	optick_dump(bytes, size, &(struct dump_options){ true, true, true, size % 2 }, nowhere,
		    &warning, &err);
	return 0;
}
