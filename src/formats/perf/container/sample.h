/* The fields of a SAMPLE record, and of the trailer that dates the kernel's other records. */
#pragma once

#include "formats/perf/container/record_reader.h"

/* A part of a record, in the file's byte order and perhaps unaligned. */
struct sample_part {
	const uint8_t *bytes;
	size_t size;
};

#define BRANCH_ENTRY_BYTES 24

/* The attribute's sample_type says which fields are set. The others of the first group are 0. */
struct perf_sample {
	const struct perf_attr *attr;
	uint64_t id;
	uint64_t ip;
	uint32_t pid;
	uint32_t tid;
	uint64_t time_ns;
	uint32_t cpu;
	uint64_t period;
	struct sample_part callchain; /* the addresses, without their count */
	struct sample_part raw;
	uint64_t hiperf_stack_id; /* stands for the callchain */

	uint64_t addr;
	uint64_t stream_id;
	struct sample_part read;
	uint64_t branch_hw_index;
	struct sample_part branches;
	struct sample_part branch_counters;
	uint64_t user_regs_abi;
	struct sample_part user_regs;
	struct sample_part server_pids;
	struct sample_part user_stack; /* only what the kernel could copy */
	uint64_t weight;
	uint64_t data_src;
	uint64_t transaction;
	uint64_t intr_regs_abi;
	struct sample_part intr_regs;
	uint64_t phys_addr;
	uint64_t cgroup;
	uint64_t data_page_size;
	uint64_t code_page_size;
	struct sample_part aux;
};

static inline struct cursor part_cursor(struct sample_part part, const struct perf_record *record)
{
	return cursor_over(part.bytes, part.size, record->offset, record->body.swap);
}

/* Both fail with -EBADMSG for a damaged record, or one of no known event. */
int sample_parse(const struct perf_metadata *metadata, const struct perf_record *record,
		 struct perf_sample *out, struct cb_error *err);

/* Sets the first group of fields, and `body` to the record's body without the trailer. */
int sample_parse_trailer(const struct perf_metadata *metadata, const struct perf_record *record,
			 struct perf_sample *out, struct cursor *body, struct cb_error *err);

/* Takes the counter values of a sample or of a READ record. */
struct sample_part sample_take_read(struct cursor *in, uint64_t read_format);

/* Linux 6.0 and 6.8 added these. */
#define READ_FORMAT_LOST (1U << 4)
#define BRANCH_SAMPLE_COUNTERS (1U << 19)
