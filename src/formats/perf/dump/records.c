/* Lists records other than samples. */
#include "base/numbers.h"
#include "formats/perf/container/task_records.h"
#include "formats/perf/dump/private.h"

#define TASK "pid:i tid:i "
#define THROTTLING "time:U id:U stream_id:U"

/* The layouts are those of listing_layout(). */
static const struct record_type {
	uint32_t type;
	const char *name;
	const char *layout;
} record_types[] = {
	{ PERF_RECORD_SAMPLE, "SAMPLE" },
	{ PERF_RECORD_MMAP, "MMAP" },
	{ PERF_RECORD_LOST, "LOST", "id:U lost:U" },
	{ PERF_RECORD_COMM, "COMM" },
	{ PERF_RECORD_EXIT, "EXIT" },
	{ PERF_RECORD_THROTTLE, "THROTTLE", THROTTLING },
	{ PERF_RECORD_UNTHROTTLE, "UNTHROTTLE", THROTTLING },
	{ PERF_RECORD_FORK, "FORK" },
	{ PERF_RECORD_READ, "READ", TASK },
	{ PERF_RECORD_MMAP2, "MMAP2" },
	{ PERF_RECORD_AUX, "AUX", "aux_offset:X aux_size:U flags:X" },
	{ PERF_RECORD_ITRACE_START, "ITRACE_START", TASK },
	{ PERF_RECORD_LOST_SAMPLES, "LOST_SAMPLES", "lost:U" },
	{ PERF_RECORD_SWITCH, "SWITCH" },
	{ PERF_RECORD_SWITCH_CPU_WIDE, "SWITCH_CPU_WIDE", "other_pid:i other_tid:i" },
	{ PERF_RECORD_NAMESPACES, "NAMESPACES", TASK "namespaces:[U device:U inode:U ]" },
	{ PERF_RECORD_KSYMBOL, "KSYMBOL", "address:X length:u kind:h flags:h name:z" },
	{ PERF_RECORD_BPF_EVENT, "BPF_EVENT", "kind:h flags:h id:u tag:y8" },
	{ PERF_RECORD_CGROUP, "CGROUP", "id:U path:z" },
	{ PERF_RECORD_TEXT_POKE, "TEXT_POKE", "address:X old_length:h new_length:h bytes:y" },
	{ 21, "AUX_OUTPUT_HW_ID", "hw_id:U" },
	{ 22, "CALLCHAIN_DEFERRED", "cookie:X callchain:[U :X ]" },
	{ RECORD_ATTR, "ATTR", "event_type:u attr_size:u config:X" },
	{ RECORD_EVENT_TYPE, "EVENT_TYPE", "id:U name:c" },
	{ RECORD_TRACING_DATA, "TRACING_DATA", "length:u" },
	{ RECORD_BUILD_ID, "BUILD_ID", "pid:i build_id:y20 :_4 path:z" },
	{ RECORD_FINISHED_ROUND, "FINISHED_ROUND" },
	{ RECORD_ID_INDEX, "ID_INDEX", "entries:[U id:U index:U cpu:I tid:I ]" },
	{ RECORD_AUXTRACE_INFO, "AUXTRACE_INFO", "kind:u :_4 private:[* :X ]" },
	{ RECORD_AUXTRACE, "AUXTRACE", "length:U aux_offset:X reference:X index:u tid:i cpu:i" },
	{ RECORD_AUXTRACE_ERROR, "AUXTRACE_ERROR", "kind:u code:u cpu:i " TASK "format:u ip:X" },
	{ RECORD_THREAD_MAP, "THREAD_MAP", "threads:[U pid:I comm:c16 ]" },
	{ RECORD_CPU_MAP, "CPU_MAP" },
	{ RECORD_STAT_CONFIG, "STAT_CONFIG", "terms:[U tag:U value:U ]" },
	{ RECORD_STAT, "STAT", "id:U cpu:i thread:i value:U enabled:U running:U" },
	{ RECORD_STAT_ROUND, "STAT_ROUND", "kind:U time:U" },
	{ RECORD_EVENT_UPDATE, "EVENT_UPDATE" },
	{ RECORD_TIME_CONV, "TIME_CONV",
	  "time_shift:U time_mult:U time_zero:U ? time_cycles:U time_mask:X cap_user_time_zero:b "
	  "cap_user_time_short:b" },
	{ RECORD_FEATURE, "FEATURE", "feature:U" },
	{ RECORD_COMPRESSED, "COMPRESSED" },
	{ RECORD_FINISHED_INIT, "FINISHED_INIT" },
	{ RECORD_COMPRESSED2, "COMPRESSED2", "length:U" },
	{ 84, "BPF_METADATA", "prog_name:c16 entries:[U key:c64 value:c256 ]" },
	{ 32769, "SIMPLEPERF_KERNEL_SYMBOL", "length:u" },
	{ 32770, "SIMPLEPERF_DSO", "kind:U id:U min_address:X path:z" },
	{ 32771, "SIMPLEPERF_SYMBOL", "address:X length:U dso:U name:z" },
	{ RECORD_SIMPLEPERF_SPLIT, "SIMPLEPERF_SPLIT" },
	{ RECORD_SIMPLEPERF_SPLIT_END, "SIMPLEPERF_SPLIT_END" },
	{ 32774, "SIMPLEPERF_EVENT_ID", "ids:[U attr:U id:U ]" },
	{ 32775, "SIMPLEPERF_CALLCHAIN", TASK "kind:U time:U callchain:[U :X ]" },
	{ 32776, "SIMPLEPERF_UNWINDING_RESULT", "time:U" },
	{ RECORD_SIMPLEPERF_TRACING_DATA, "SIMPLEPERF_TRACING_DATA", "length:u" },
	{ 32778, "SIMPLEPERF_DEBUG", "time:U message:z" },
};

static const struct record_type *find_type(uint32_t type)
{
	for (size_t i = 0; i < ARRAY_SIZE(record_types); i++)
		if (record_types[i].type == type)
			return &record_types[i];
	return NULL;
}

struct type_name record_type_name(uint32_t type)
{
	const struct record_type *known = find_type(type);
	struct type_name name;

	if (known)
		snprintf(name.text, sizeof(name.text), "%s", known->name);
	else
		snprintf(name.text, sizeof(name.text), "UNKNOWN_%u", type);
	return name;
}

/* The top bits mean something else in each type of record. */
static const char *misc_names(uint32_t type)
{
#define LOW_BITS "- - - - - - - - - - - - "
	switch (type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return LOW_BITS "PROC_MAP_PARSE_TIMEOUT MMAP_DATA MMAP_BUILD_ID";
	case PERF_RECORD_COMM:
		return LOW_BITS "- COMM_EXEC";
	case PERF_RECORD_FORK:
		return LOW_BITS "- FORK_EXEC";
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return LOW_BITS "- SWITCH_OUT SWITCH_OUT_PREEMPT";
	default:
		return LOW_BITS "- - EXACT_IP";
	}
}

static void list_heading(struct listing *listing, const struct perf_record *record)
{
	static const char *const modes[] = { NULL,	     "KERNEL",	   "USER", "HYPERVISOR",
					     "GUEST_KERNEL", "GUEST_USER", NULL,   NULL };
	const char *mode = modes[record->misc & PERF_RECORD_MISC_CPUMODE_MASK];
	uint16_t flags = record->misc & ~PERF_RECORD_MISC_CPUMODE_MASK;

	listing_text(listing, "type", record_type_name(record->type).text);
	listing_hex(listing, record->was_compressed ? "compressed_at" : "offset", record->offset);
	listing_unsigned(listing, "size", record->size);
	if (record->type >= RECORD_FIRST_OF_TOOLS)
		return;
	if (mode)
		listing_text(listing, "mode", mode);
	if (flags)
		listing_bits(listing, "misc", flags, misc_names(record->type));
}

static void list_cpu_map(struct listing *listing, struct cursor *in)
{
	enum {
		LIST,
		MASK,
		RANGE
	};
	uint16_t kind = cursor_u16(in);

	if (kind == LIST)
		listing_layout(listing, in, "cpus:[h :h ]");
	else if (kind == MASK)
		listing_layout(listing, in, "longs:h long_size:h mask:y");
	else if (kind == RANGE)
		listing_layout(listing, in, "any_cpu:b :_1 first_cpu:h last_cpu:h");
}

static void list_event_update(struct listing *listing, struct cursor *in)
{
	static const char *const layouts[] = { "id:U unit:c", "id:U scale_bits:X", "id:U name:c",
					       "id:U" };
	uint64_t kind = cursor_u64(in);

	if (kind < ARRAY_SIZE(layouts))
		listing_layout(listing, in, layouts[kind]);
	if (kind == ARRAY_SIZE(layouts) - 1)
		list_cpu_map(listing, in);
}

static void list_mapping(struct listing *listing, const struct task_record *task)
{
	const struct build_id *id = &task->build_id;

	listing_hex(listing, "start", task->start);
	listing_hex(listing, "length", task->size);
	listing_hex(listing, "file_offset", task->file_offset);
	if (task->type == PERF_RECORD_MMAP)
		return;
	if (task->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		listing_bytes(listing, "build_id", cursor_over(id->bytes, id->size, 0, false));
	} else {
		listing_unsigned(listing, "major", task->major);
		listing_unsigned(listing, "minor", task->minor);
		listing_unsigned(listing, "inode", task->inode);
		listing_unsigned(listing, "generation", task->generation);
	}
	listing_hex(listing, "prot", task->protection);
	listing_hex(listing, "flags", task->flags);
}

static void list_task(struct listing *listing, const struct task_record *task)
{
	listing_signed(listing, "pid", (int32_t)task->pid);
	if (!task->text)
		listing_signed(listing, "parent_pid", (int32_t)task->parent.parent_pid);
	listing_signed(listing, "tid", (int32_t)task->tid);
	if (task->type == PERF_RECORD_COMM) {
		listing_text(listing, "comm", task->text);
	} else if (task->text) {
		list_mapping(listing, task);
		listing_text(listing, "path", task->text);
	} else {
		listing_signed(listing, "parent_tid", (int32_t)task->parent.parent_tid);
		listing_unsigned(listing, "time", task->time_ns);
	}
}

static int list_other(struct dump *dump, const struct perf_record *record, struct cb_error *err)
{
	const struct perf_metadata *metadata = &dump->records->metadata;
	const struct record_type *known = find_type(record->type);
	struct listing *listing = &dump->listing;
	struct perf_sample trailer;
	struct task_record task;
	struct cursor in;

	if (!known)
		return 0;
	TRY(sample_parse_trailer(metadata, record, &trailer, &in, err));
	if (task_record_parse(record->type, record->misc, &in, &task) && !in.missing_bytes)
		list_task(listing, &task);
	else if (record->type == RECORD_CPU_MAP)
		list_cpu_map(listing, &in);
	else if (record->type == RECORD_EVENT_UPDATE)
		list_event_update(listing, &in);
	else if (known->layout)
		listing_layout(listing, &in, known->layout);
	if (record->type == PERF_RECORD_READ && metadata->attrs.count) {
		const struct perf_attr *attr =
			trailer.attr ? trailer.attr : metadata->attrs.items[0];

		dump_read_values(listing, &in, attr->fields.read_format);
	}
	if (trailer.attr)
		dump_trailer(listing, &trailer);
	return cursor_check(&in, "record", err);
}

void dump_record(struct dump *dump, const struct perf_record *record)
{
	struct perf_sample sample;
	struct cb_error damage;
	int rc;

	listing_open_object(&dump->listing, NULL);
	list_heading(&dump->listing, record);
	if (record->type != PERF_RECORD_SAMPLE)
		rc = list_other(dump, record, &damage);
	else if ((rc = sample_parse(&dump->records->metadata, record, &sample, &damage)) == 0)
		dump_sample(dump, record, &sample);
	if (rc < 0) {
		listing_text(&dump->listing, "damage", damage.message);
		record_reader_warn(dump->records, "%s", damage.message);
	}
	listing_close(&dump->listing);
}
