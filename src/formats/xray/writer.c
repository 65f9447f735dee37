#include "formats/xray/writer.h"

#include "base/numbers.h"

#define CONSTANT_AND_NONSTOP_CLOCK 3

struct metadata {
	uint8_t bytes[XRAY_METADATA_BYTES];
};

/* No record that we write has more than two fields. */
static struct metadata metadata(enum xray_kind kind, uint64_t first, size_t first_size,
				uint64_t second)
{
	struct metadata record = { { kind << 1 | 1 } };

	memcpy(record.bytes + 1, &first, first_size);
	memcpy(record.bytes + 1 + first_size, &second,
	       min_u64(sizeof(second), sizeof(record) - 1 - first_size));
	return record;
}

void xray_writer_init(struct xray_writer *writer, FILE *out)
{
	uint64_t header[XRAY_HEADER_BYTES / sizeof(uint64_t)] = {
		XRAY_NEWEST_VERSION | XRAY_TYPE_FDR << 16 |
			(uint64_t)CONSTANT_AND_NONSTOP_CLOCK << 32,
		NS_PER_S,
	};

	*writer = (struct xray_writer){ out };
	fwrite(header, sizeof(header), 1, out);
}

void xray_end_buffer(struct xray_writer *writer)
{
	struct metadata extents =
		metadata(XRAY_BUFFER_EXTENTS, writer->buffer.count, sizeof(uint64_t), 0);

	if (!writer->buffer.count)
		return;
	fwrite(&extents, sizeof(extents), 1, writer->out);
	fwrite(writer->buffer.items, 1, writer->buffer.count, writer->out);
	writer->buffer.count = 0;
}

bool xray_start_buffer(struct xray_writer *writer, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
	xray_end_buffer(writer);
	writer->buffers++;
	writer->time_ns = time_ns;

	struct metadata preamble[] = {
		metadata(XRAY_NEW_BUFFER, tid, sizeof(tid), 0),
		/* llvm-xray keeps a thread's buffers in order only if both of these fields grow. */
		metadata(XRAY_WALL_CLOCK, writer->buffers, sizeof(uint64_t), writer->buffers),
		metadata(XRAY_PID, pid, sizeof(pid), 0),
		metadata(XRAY_NEW_CPU, 0, sizeof(uint16_t), time_ns),
	};

	return vec_append(&writer->buffer, preamble, sizeof(preamble));
}

bool xray_write_custom_event(struct xray_writer *writer, const char *text)
{
	struct metadata record = metadata(XRAY_CUSTOM_EVENT, strlen(text), sizeof(uint32_t), 0);

	return vec_append(&writer->buffer, &record, sizeof(record)) &&
	       vec_append(&writer->buffer, text, strlen(text));
}

bool xray_write_function(struct xray_writer *writer, enum xray_kind kind, uint32_t id,
			 uint64_t time_ns)
{
	uint64_t delta_ns = max_u64(time_ns, writer->time_ns) - writer->time_ns;
	uint32_t record[] = { id << 4 | (kind - XRAY_ENTER) << 1, delta_ns };

	writer->time_ns += delta_ns;
	if (delta_ns > UINT32_MAX) {
		struct metadata wrap = metadata(XRAY_TSC_WRAP, time_ns, sizeof(time_ns), 0);

		record[1] = 0;
		if (!vec_append(&writer->buffer, &wrap, sizeof(wrap)))
			return false;
	}
	return vec_append(&writer->buffer, record, sizeof(record));
}
