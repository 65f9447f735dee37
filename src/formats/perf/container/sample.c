#include "formats/perf/container/sample.h"

#include <inttypes.h>

#define TRAILER_FIELDS                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define COMMON_FIELDS                                                              \
	(TRAILER_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD | \
	 PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW)

static inline size_t bytes_of(uint64_t fields)
{
	return __builtin_popcountll(fields) * sizeof(uint64_t);
}

static inline uint64_t take_if(struct cursor *in, uint64_t is_present)
{
	return is_present ? cursor_u64(in) : 0;
}

static inline struct sample_part take_part(struct cursor *in, uint64_t count, size_t item_bytes)
{
	const uint8_t *bytes = cursor_take_array(in, count, item_bytes);

	return (struct sample_part){ bytes, bytes ? count * item_bytes : 0 };
}

/* Tools write the id 0 in the records that they make up. */
static inline const struct perf_attr *attr_at(const struct perf_metadata *metadata,
					      struct cursor in, size_t id_position)
{
	cursor_take(&in, id_position);

	uint64_t id = cursor_u64(&in);
	const struct perf_attr *attr = map_get(&metadata->attrs_by_id, id);

	return attr || id ? attr : metadata->attrs.items[0];
}

/* All events of a file have their id in the same place, so the first one tells where. */
static inline const struct perf_attr *attr_of_sample(const struct perf_metadata *metadata,
						     struct cursor in)
{
	if (!metadata->attrs.count)
		return NULL;

	uint64_t type = metadata->attrs.items[0]->fields.sample_type;

	if (metadata->attrs.count == 1 || !(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return metadata->attrs.items[0];
	if (type & PERF_SAMPLE_IDENTIFIER)
		return attr_at(metadata, in, 0);
	return attr_at(metadata, in,
		       bytes_of(type & (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
					PERF_SAMPLE_ADDR)));
}

struct sample_part sample_take_read(struct cursor *in, uint64_t read_format)
{
	size_t start = in->position;
	uint64_t count = read_format & PERF_FORMAT_GROUP ? cursor_u64(in) : 1;

	cursor_take(in, bytes_of(read_format & (PERF_FORMAT_TOTAL_TIME_ENABLED |
						PERF_FORMAT_TOTAL_TIME_RUNNING)));
	cursor_take_array(in, count,
			  sizeof(uint64_t) +
				  bytes_of(read_format & (PERF_FORMAT_ID | READ_FORMAT_LOST)));
	return (struct sample_part){ in->bytes + start, in->position - start };
}

static void take_branches(struct cursor *in, uint64_t branch_type, struct perf_sample *out)
{
	uint64_t count = cursor_u64(in);

	out->branch_hw_index = take_if(in, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX);
	out->branches = take_part(in, count, BRANCH_ENTRY_BYTES);
	out->branch_counters =
		take_part(in, branch_type & BRANCH_SAMPLE_COUNTERS ? count : 0, sizeof(uint64_t));
}

static struct sample_part take_registers(struct cursor *in, uint64_t mask, uint64_t *abi)
{
	*abi = cursor_u64(in);
	return take_part(in, *abi ? __builtin_popcountll(mask) : 0, sizeof(uint64_t));
}

static struct sample_part take_stack(struct cursor *in)
{
	struct sample_part stack = take_part(in, cursor_u64(in), 1);
	uint64_t copied_bytes = take_if(in, stack.size);

	if (copied_bytes < stack.size)
		stack.size = copied_bytes;
	return stack;
}

static void take_rare_fields(struct cursor *in, const struct perf_event_attr *attr,
			     struct perf_sample *out)
{
	uint64_t type = attr->sample_type;

	if (type & PERF_SAMPLE_BRANCH_STACK)
		take_branches(in, attr->branch_sample_type, out);
	if (type & PERF_SAMPLE_REGS_USER)
		out->user_regs = take_registers(in, attr->sample_regs_user, &out->user_regs_abi);
	if (type & SAMPLE_HIPERF_SERVER_PIDS)
		out->server_pids = take_part(in, cursor_u64(in), sizeof(uint64_t));
	if (type & PERF_SAMPLE_STACK_USER)
		out->user_stack = take_stack(in);
	out->weight = take_if(in, type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
	out->data_src = take_if(in, type & PERF_SAMPLE_DATA_SRC);
	out->transaction = take_if(in, type & PERF_SAMPLE_TRANSACTION);
	if (type & PERF_SAMPLE_REGS_INTR)
		out->intr_regs = take_registers(in, attr->sample_regs_intr, &out->intr_regs_abi);
	out->phys_addr = take_if(in, type & PERF_SAMPLE_PHYS_ADDR);
	out->cgroup = take_if(in, type & PERF_SAMPLE_CGROUP);
	out->data_page_size = take_if(in, type & PERF_SAMPLE_DATA_PAGE_SIZE);
	out->code_page_size = take_if(in, type & PERF_SAMPLE_CODE_PAGE_SIZE);
	if (type & PERF_SAMPLE_AUX)
		out->aux = take_part(in, cursor_u64(in), 1);
}

static inline void take_task_and_time(struct cursor *in, uint64_t type, struct perf_sample *out)
{
	out->pid = type & PERF_SAMPLE_TID ? cursor_u32(in) : 0;
	out->tid = type & PERF_SAMPLE_TID ? cursor_u32(in) : 0;
	out->time_ns = take_if(in, type & PERF_SAMPLE_TIME);
}

static inline void take_ids_and_cpu(struct cursor *in, uint64_t type, struct perf_sample *out)
{
	if (type & PERF_SAMPLE_ID)
		out->id = cursor_u64(in);
	out->stream_id = take_if(in, type & PERF_SAMPLE_STREAM_ID);
	out->cpu = 0;
	if (type & PERF_SAMPLE_CPU) {
		out->cpu = cursor_u32(in);
		cursor_u32(in);
	}
}

static int no_such_event(const struct perf_record *record, struct cb_error *err)
{
	return error_set(err, -EBADMSG,
			 "the record at offset 0x%" PRIx64 " belongs to none of the file's events",
			 record->offset);
}

int sample_parse(const struct perf_metadata *metadata, const struct perf_record *record,
		 struct perf_sample *out, struct cb_error *err)
{
	struct cursor in = record->body;

	out->attr = attr_of_sample(metadata, in);
	if (!out->attr)
		return no_such_event(record, err);

	const struct perf_event_attr *attr = &out->attr->fields;
	uint64_t type = attr->sample_type;

	out->id = take_if(&in, type & PERF_SAMPLE_IDENTIFIER);
	out->ip = take_if(&in, type & PERF_SAMPLE_IP);
	take_task_and_time(&in, type, out);
	out->addr = take_if(&in, type & PERF_SAMPLE_ADDR);
	take_ids_and_cpu(&in, type, out);
	out->period = take_if(&in, type & PERF_SAMPLE_PERIOD);

	/* The cursor that the helpers take is a copy, so that this one can stay in registers. */
	if (type & PERF_SAMPLE_READ) {
		struct cursor rest = in;

		out->read = sample_take_read(&rest, attr->read_format);
		in = rest;
	}
	out->callchain =
		take_part(&in, take_if(&in, type & PERF_SAMPLE_CALLCHAIN), sizeof(uint64_t));
	out->raw = take_part(&in, type & PERF_SAMPLE_RAW ? cursor_u32(&in) : 0, 1);
	out->hiperf_stack_id = 0;
	if (!(type & ~COMMON_FIELDS) && !cursor_left(&in) && !in.missing_bytes)
		return 0;

	struct cursor rest = in;

	take_rare_fields(&rest, attr, out);
	if (!out->callchain.size && cursor_left(&rest) == sizeof(uint64_t) &&
	    metadata_has(metadata, FEATURE_HIPERF_STACKS))
		out->hiperf_stack_id = cursor_u64(&rest);
	return cursor_check(&rest, "SAMPLE record", err);
}

static const struct perf_attr *attr_of_trailer(const struct perf_metadata *metadata,
					       struct cursor in)
{
	const struct perf_attr *first = metadata->attrs.items[0];
	uint64_t type = first->fields.sample_type;
	size_t from_end = sizeof(uint64_t);

	if (metadata->attrs.count == 1 || !(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return first;
	if (!(type & PERF_SAMPLE_IDENTIFIER))
		from_end += bytes_of(type & (PERF_SAMPLE_CPU | PERF_SAMPLE_STREAM_ID));

	const struct perf_attr *attr = attr_at(metadata, in, in.size - from_end);

	return attr ? attr : first;
}

int sample_parse_trailer(const struct perf_metadata *metadata, const struct perf_record *record,
			 struct perf_sample *out, struct cursor *body, struct cb_error *err)
{
	struct cursor in = record->body;

	*out = (struct perf_sample){};
	*body = in;
	if (record->type >= RECORD_FIRST_OF_TOOLS || !metadata->attrs.count ||
	    !metadata->attrs.items[0]->fields.sample_id_all)
		return 0;
	out->attr = attr_of_trailer(metadata, in);

	uint64_t type = out->attr->fields.sample_type;
	size_t trailer_bytes = bytes_of(type & TRAILER_FIELDS);

	*body = cursor_split(&in, in.size > trailer_bytes ? in.size - trailer_bytes : 0);
	take_task_and_time(&in, type, out);
	take_ids_and_cpu(&in, type, out);
	if (type & PERF_SAMPLE_IDENTIFIER)
		out->id = cursor_u64(&in);
	return cursor_check(&in, "record", err);
}
