#include "formats/perf/container/blob.h"

#include <stdarg.h>

#include "base/numbers.h"

void blob_deinit(struct blob *blob)
{
	free(blob->bytes.items);
	*blob = (struct blob){};
}

void blob_put(struct blob *blob, const void *bytes, size_t size)
{
	if (!vec_append(&blob->bytes, bytes, size))
		blob->failed = true;
}

void blob_u32(struct blob *blob, uint32_t value)
{
	blob_put(blob, &value, sizeof(value));
}

void blob_u64(struct blob *blob, uint64_t value)
{
	blob_put(blob, &value, sizeof(value));
}

void blob_zeroes(struct blob *blob, size_t size)
{
	while (size--)
		blob_put(blob, "", 1);
}

void blob_align(struct blob *blob)
{
	blob_zeroes(blob, -blob->bytes.count % 8);
}

void blob_printf(struct blob *blob, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	if (length < 0) {
		blob->failed = true;
		return;
	}
	blob_put(blob, text, length);
	free(text);
}

void blob_string(struct blob *blob, const char *text)
{
	size_t length = strlen(text);
	size_t padded = align_up(length + 1, 8);

	blob_u32(blob, padded);
	blob_put(blob, text, length);
	blob_zeroes(blob, padded - length);
}

void blob_append(struct blob *blob, const struct blob *other)
{
	blob_put(blob, other->bytes.items, other->bytes.count);
	blob->failed |= other->failed;
}
