/* Lists the fields of a sample. */
#include "base/numbers.h"
#include "formats/perf/dump/private.h"

#define SAMPLE_HAS(field) (type & PERF_SAMPLE_##field)
#define MAX_LISTED_FIELDS 128

static void list_identity(struct listing *listing, const struct perf_sample *sample)
{
	uint64_t type = sample->attr->fields.sample_type;

	if (SAMPLE_HAS(IDENTIFIER) || SAMPLE_HAS(ID))
		listing_unsigned(listing, "id", sample->id);
	if (SAMPLE_HAS(STREAM_ID))
		listing_unsigned(listing, "stream_id", sample->stream_id);
	if (SAMPLE_HAS(TID)) {
		listing_signed(listing, "pid", (int32_t)sample->pid);
		listing_signed(listing, "tid", (int32_t)sample->tid);
	}
	if (SAMPLE_HAS(TIME))
		listing_unsigned(listing, "time", sample->time_ns);
	if (SAMPLE_HAS(CPU))
		listing_signed(listing, "cpu", (int32_t)sample->cpu);
}

void dump_trailer(struct listing *listing, const struct perf_sample *trailer)
{
	listing_open_object(listing, "sample_id");
	list_identity(listing, trailer);
	listing_close(listing);
}

void dump_read_values(struct listing *listing, struct cursor *in, uint64_t read_format)
{
	const char *enabled = read_format & PERF_FORMAT_TOTAL_TIME_ENABLED ? "time_enabled:U " : "";
	const char *running = read_format & PERF_FORMAT_TOTAL_TIME_RUNNING ? "time_running:U " : "";
	const char *id = read_format & PERF_FORMAT_ID ? "id:U " : "";
	const char *lost = read_format & READ_FORMAT_LOST ? "lost:U " : "";
	char layout[128];

	if (read_format & PERF_FORMAT_GROUP)
		snprintf(layout, sizeof(layout), ":_8 %s%svalues:[* value:U %s%s]", enabled,
			 running, id, lost);
	else
		snprintf(layout, sizeof(layout), "value:U %s%s%s%s", enabled, running, id, lost);
	listing_open_object(listing, "read");
	listing_layout(listing, in, layout);
	listing_close(listing);
}

/* Our own fields hold several strings, each with its NUL. */
static void list_strings(struct listing *listing, const char *key, struct cursor in)
{
	const uint8_t *nul = in.size ? memchr(in.bytes, '\0', in.size) : NULL;

	if (!nul || nul == in.bytes + in.size - 1 || in.bytes[in.size - 1]) {
		listing_chars(listing, key, in);
		return;
	}
	listing_open_list(listing, key);
	while (cursor_left(&in))
		listing_text(listing, NULL, cursor_string(&in));
	listing_close(listing);
}

static void list_tracepoint_field(struct listing *listing, const struct tep_format_field *field,
				  struct cursor raw)
{
	struct cursor in = field_bytes(field, raw);
	bool is_signed = field->flags & TEP_FIELD_IS_SIGNED;
	size_t item_bytes = field->arraylen ? in.size / field->arraylen : field->elementsize;
	bool is_array = field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC);
	bool is_text = field->flags & TEP_FIELD_IS_STRING && strstr(field->type, "char");

	if (is_text && field->flags & TEP_FIELD_IS_DYNAMIC) {
		list_strings(listing, field->name, in);
	} else if (is_text) {
		listing_chars(listing, field->name, in);
	} else if (is_array && (item_bytes == 4 || item_bytes == 8)) {
		listing_open_list(listing, field->name);
		while (cursor_left(&in) >= item_bytes)
			listing_hex(listing, NULL, take_number(&in, item_bytes, false));
		listing_close(listing);
	} else if (is_array || in.size > 8 || __builtin_popcountll(in.size) != 1) {
		listing_bytes(listing, field->name, in);
	} else if (field->flags & TEP_FIELD_IS_POINTER) {
		listing_hex(listing, field->name, take_number(&in, in.size, false));
	} else if (is_signed) {
		listing_signed(listing, field->name, (int64_t)take_number(&in, in.size, true));
	} else {
		listing_unsigned(listing, field->name, take_number(&in, in.size, false));
	}
}

static void list_raw(struct dump *dump, const struct perf_attr *attr, struct cursor raw)
{
	const struct tep_event *format = event_types_format(&dump->types, attr);

	if (!format || !format->format.fields || format->format.nr_fields > MAX_LISTED_FIELDS) {
		listing_bytes(&dump->listing, "raw", raw);
		return;
	}
	listing_open_object(&dump->listing, "fields");
	for (const struct tep_format_field *field = format->format.fields; field;
	     field = field->next)
		list_tracepoint_field(&dump->listing, field, raw);
	listing_close(&dump->listing);
}

static void list_callchain(struct dump *dump, const struct perf_record *record,
			   const struct perf_sample *sample)
{
	size_t count = sample_callchain(record, sample, &dump->hiperf_stacks, dump->callchain);
	struct listing *listing = &dump->listing;

	if (sample->hiperf_stack_id)
		listing_hex(listing, "stack_id", sample->hiperf_stack_id);
	listing_open_list(listing, "callchain");
	for (size_t i = 0; i < count; i++) {
		uint64_t entry = dump->callchain[i];

		if (entry == PERF_CONTEXT_KERNEL || entry == PERF_CONTEXT_USER)
			listing_text(listing, NULL, entry == PERF_CONTEXT_USER ? "USER" : "KERNEL");
		else
			listing_hex(listing, NULL, entry);
	}
	listing_close(listing);
}

static void list_part(struct listing *listing, const struct perf_record *record,
		      struct sample_part part, const char *layout)
{
	struct cursor in = part_cursor(part, record);

	listing_layout(listing, &in, layout);
}

static void list_branches(struct listing *listing, const struct perf_record *record,
			  const struct perf_sample *sample)
{
	struct cursor in = part_cursor(sample->branches, record);

	if (sample->attr->fields.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
		listing_signed(listing, "branch_hw_index", (int64_t)sample->branch_hw_index);
	listing_open_list(listing, "branches");
	while (cursor_left(&in)) {
		listing_open_object(listing, NULL);
		listing_layout(listing, &in, "from:X to:X");

		uint64_t flags = cursor_u64(&in);

		/* A big-endian compiler lays the bit fields out from the other end. */
		if (in.swap) {
			listing_hex(listing, "flag_word", flags);
		} else {
			listing_bits(listing, "flags", flags & 15,
				     "MISPREDICTED PREDICTED IN_TX ABORT");
			listing_unsigned(listing, "cycles", flags >> 4 & 0xffff);
			listing_unsigned(listing, "kind", flags >> 20 & 15);
			listing_unsigned(listing, "speculation", flags >> 24 & 3);
		}
		listing_close(listing);
	}
	listing_close(listing);
	if (sample->branch_counters.size)
		list_part(listing, record, sample->branch_counters, "branch_counters:[* :X ]");
}

/* The keys are perf's numbers for the registers. */
static void list_registers(struct listing *listing, const char *key, uint64_t abi, uint64_t mask,
			   struct cursor in)
{
	listing_open_object(listing, key);
	listing_unsigned(listing, "abi_bits", abi * 32);
	for (int i = 0; i < 64 && cursor_left(&in); i++) {
		char name[8];

		snprintf(name, sizeof(name), "%d", i);
		if (mask >> i & 1)
			listing_hex(listing, name, cursor_u64(&in));
	}
	listing_close(listing);
}

static void list_weight(struct listing *listing, uint64_t type, uint64_t weight)
{
	if (SAMPLE_HAS(WEIGHT))
		listing_unsigned(listing, "weight", weight);
	if (SAMPLE_HAS(WEIGHT) || !SAMPLE_HAS(WEIGHT_STRUCT))
		return;
	listing_unsigned(listing, "weight", (uint32_t)weight);
	listing_unsigned(listing, "weight_2", weight >> 32 & 0xffff);
	listing_unsigned(listing, "weight_3", weight >> 48);
}

static void list_rare_fields(struct listing *listing, const struct perf_record *record,
			     const struct perf_sample *sample)
{
	const struct perf_event_attr *attr = &sample->attr->fields;
	uint64_t type = attr->sample_type;

	if (SAMPLE_HAS(BRANCH_STACK))
		list_branches(listing, record, sample);
	if (SAMPLE_HAS(REGS_USER))
		list_registers(listing, "user_registers", sample->user_regs_abi,
			       attr->sample_regs_user, part_cursor(sample->user_regs, record));
	if (type & SAMPLE_HIPERF_SERVER_PIDS)
		list_part(listing, record, sample->server_pids, "server_pids:[* :U ]");
	if (SAMPLE_HAS(STACK_USER))
		listing_unsigned(listing, "user_stack_bytes", sample->user_stack.size);
	if (SAMPLE_HAS(WEIGHT) || SAMPLE_HAS(WEIGHT_STRUCT))
		list_weight(listing, type, sample->weight);
	if (SAMPLE_HAS(DATA_SRC))
		listing_hex(listing, "data_src", sample->data_src);
	if (SAMPLE_HAS(TRANSACTION))
		listing_hex(listing, "transaction", sample->transaction);
	if (SAMPLE_HAS(REGS_INTR))
		list_registers(listing, "interrupt_registers", sample->intr_regs_abi,
			       attr->sample_regs_intr, part_cursor(sample->intr_regs, record));
	if (SAMPLE_HAS(PHYS_ADDR))
		listing_hex(listing, "phys_addr", sample->phys_addr);
	if (SAMPLE_HAS(CGROUP))
		listing_unsigned(listing, "cgroup", sample->cgroup);
	if (SAMPLE_HAS(DATA_PAGE_SIZE))
		listing_unsigned(listing, "data_page_size", sample->data_page_size);
	if (SAMPLE_HAS(CODE_PAGE_SIZE))
		listing_unsigned(listing, "code_page_size", sample->code_page_size);
	if (SAMPLE_HAS(AUX))
		listing_unsigned(listing, "aux_bytes", sample->aux.size);
}

void dump_sample(struct dump *dump, const struct perf_record *record,
		 const struct perf_sample *sample)
{
	struct listing *listing = &dump->listing;
	uint64_t type = sample->attr->fields.sample_type;

	listing_text(listing, "event", sample->attr->name);
	list_identity(listing, sample);
	if (SAMPLE_HAS(IP))
		listing_hex(listing, "ip", sample->ip);
	if (SAMPLE_HAS(ADDR))
		listing_hex(listing, "addr", sample->addr);
	if (SAMPLE_HAS(PERIOD))
		listing_unsigned(listing, "period", sample->period);
	if (SAMPLE_HAS(READ)) {
		struct cursor in = part_cursor(sample->read, record);

		dump_read_values(listing, &in, sample->attr->fields.read_format);
	}
	if (SAMPLE_HAS(CALLCHAIN))
		list_callchain(dump, record, sample);
	if (SAMPLE_HAS(RAW))
		list_raw(dump, sample->attr, part_cursor(sample->raw, record));
	list_rare_fields(listing, record, sample);
}
