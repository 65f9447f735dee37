#include <assert.h>
#include <string.h>

#include "base/numbers.h"
#include "unwind/arm64_epilogue.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	uint32_t image[ARM64_IMAGE_WORDS];
	size_t count = min_u64(size / sizeof(*image), ARM64_IMAGE_WORDS);

	memcpy(image, bytes, count * sizeof(*image));

	struct frame_rule rule = arm64_epilogue_rule(image, count, 0);

	assert(rule.return_offset <= 0 && rule.cfa_offset + rule.return_offset >= 0);
	return 0;
}
