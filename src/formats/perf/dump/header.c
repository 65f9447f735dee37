/* Lists a file's header, events and features. */
#include "base/numbers.h"
#include "formats/perf/container/build_ids.h"
#include "formats/perf/dump/private.h"

#define FLAGS_OFFSET (offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t))
#define PRECISE_IP_BITS (3ULL << 15)

static const char sample_type_names[] =
	"IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER "
	"STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP "
	"DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT - - - - - - SERVER_PIDS";
static const char read_format_names[] = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST";
static const char branch_type_names[] =
	"USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK "
	"IND_JUMP CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS";
static const char flag_names[] =
	"disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle "
	"mmap "
	"comm freq inherit_stat enable_on_exec task watermark - - mmap_data sample_id_all "
	"exclude_host exclude_guest exclude_callchain_kernel exclude_callchain_user mmap2 "
	"comm_exec "
	"use_clockid context_switch write_backward namespaces ksymbol bpf_event aux_output cgroup "
	"text_poke build_id inherit_thread remove_on_exec sigtrap";

static void list_section(struct listing *listing, const char *key, struct perf_section section)
{
	listing_open_object(listing, key);
	listing_hex(listing, "offset", section.offset);
	listing_unsigned(listing, "size", section.size);
	listing_close(listing);
}

void dump_header(struct dump *dump)
{
	const struct record_reader *records = dump->records;
	struct listing *listing = &dump->listing;

	listing_open_object(listing, "header");
	listing_text(listing, "magic", "PERFILE2");
	listing_text(listing, "byte_order",
		     records->metadata.swap ? "big-endian" : "little-endian");
	listing_text(listing, "mode", records->pipe_mode ? "pipe" : "file");
	listing_unsigned(listing, "size", records->header.size);
	if (!records->pipe_mode) {
		listing_unsigned(listing, "attr_size", records->header.attr_size);
		list_section(listing, "attrs", records->header.attrs);
		list_section(listing, "data", records->header.data);
		list_section(listing, "event_types", records->header.event_types);
	}
	listing_close(listing);
}

static void list_unless_zero(struct listing *listing, const char *key, uint64_t value, bool is_hex)
{
	if (value)
		(is_hex ? listing_hex : listing_unsigned)(listing, key, value);
}

static void list_attr(struct listing *listing, const struct perf_event_attr *attr)
{
	uint64_t flags;

	memcpy(&flags, (const uint8_t *)attr + FLAGS_OFFSET, sizeof(flags));
	listing_unsigned(listing, "size", attr->size);
	listing_unsigned(listing, "type", attr->type);
	listing_hex(listing, "config", attr->config);
	list_unless_zero(listing, "config1", attr->config1, true);
	list_unless_zero(listing, "config2", attr->config2, true);
	listing_unsigned(listing, attr->freq ? "frequency" : "period", attr->sample_period);
	listing_bits(listing, "sample_type", attr->sample_type, sample_type_names);
	listing_bits(listing, "read_format", attr->read_format, read_format_names);
	listing_bits(listing, "flags", flags & ~PRECISE_IP_BITS, flag_names);
	list_unless_zero(listing, "precise_ip", attr->precise_ip, false);
	list_unless_zero(listing, "wakeup", attr->wakeup_events, false);
	list_unless_zero(listing, "bp_type", attr->bp_type, false);
	if (attr->branch_sample_type)
		listing_bits(listing, "branch_sample_type", attr->branch_sample_type,
			     branch_type_names);
	list_unless_zero(listing, "sample_regs_user", attr->sample_regs_user, true);
	list_unless_zero(listing, "sample_stack_user", attr->sample_stack_user, false);
	list_unless_zero(listing, "sample_regs_intr", attr->sample_regs_intr, true);
	list_unless_zero(listing, "sample_max_stack", attr->sample_max_stack, false);
	list_unless_zero(listing, "aux_watermark", attr->aux_watermark, false);
	list_unless_zero(listing, "aux_sample_size", attr->aux_sample_size, false);
	if (attr->use_clockid)
		listing_signed(listing, "clockid", attr->clockid);
}

void dump_events(struct dump *dump)
{
	struct listing *listing = &dump->listing;

	listing_open_list(listing, "events");
	vec_for_each(attr, &dump->records->metadata.attrs) {
		listing_open_object(listing, NULL);
		listing_text(listing, "name", (*attr)->name);
		listing_hex(listing, "offset", (*attr)->offset);
		list_attr(listing, &(*attr)->fields);
		listing_open_list(listing, "ids");
		vec_for_each(id, &(*attr)->ids)
			listing_unsigned(listing, NULL, *id);
		listing_close(listing);
		listing_close(listing);
	}
	listing_close(listing);
}

static void list_format(struct listing *listing, const struct tep_event *format)
{
	listing_open_object(listing, NULL);
	listing_text(listing, "system", format->system);
	listing_text(listing, "name", format->name);
	listing_signed(listing, "id", format->id);
	listing_open_list(listing, "fields");
	for (const struct tep_format_field *field = format->format.fields; field;
	     field = field->next) {
		listing_open_object(listing, NULL);
		listing_text(listing, "name", field->name);
		listing_text(listing, "type", field->type);
		listing_signed(listing, "offset", field->offset);
		listing_signed(listing, "size", field->size);
		listing_close(listing);
	}
	listing_close(listing);
	listing_close(listing);
}

static void list_tracing_data(struct dump *dump, struct cursor *in)
{
	struct tracing_data_reader reader = { *in };
	struct tep_handle *tep = dump->types.tep;
	struct tracepoint_format format;

	while (tracing_data_next(&reader, &format))
		continue;
	*in = reader.in;
	listing_text(&dump->listing, "version", reader.version);
	listing_unsigned(&dump->listing, "long_size", reader.long_bytes);
	listing_unsigned(&dump->listing, "page_size", reader.page_bytes);
	listing_open_list(&dump->listing, "formats");
	for (int i = 0; tep && i < tep_get_events_count(tep); i++)
		list_format(&dump->listing, tep_get_event(tep, i));
	listing_close(&dump->listing);
}

static void list_build_ids(struct dump *dump, struct cursor *in)
{
	struct listing *listing = &dump->listing;

	listing_open_list(listing, "files");
	for (struct perf_build_id entry; build_ids_next(in, &entry);) {
		listing_open_object(listing, NULL);
		listing_text(listing, "path", entry.path);
		listing_bytes(listing, "build_id",
			      cursor_over(entry.id.bytes, entry.id.size, 0, false));
		listing_signed(listing, "pid", entry.pid);
		listing_close(listing);
	}
	listing_close(listing);
}

static void list_event_names(struct dump *dump, struct cursor *in)
{
	uint32_t count = cursor_u32(in);
	uint32_t attr_bytes = cursor_u32(in);

	listing_open_list(&dump->listing, "names");
	for (; count && !in->missing_bytes; count--) {
		cursor_take(in, attr_bytes);

		uint32_t id_count = cursor_u32(in);

		listing_text(&dump->listing, NULL, feature_string(in));
		cursor_take_array(in, id_count, sizeof(uint64_t));
	}
	listing_close(&dump->listing);
}

static void list_command(struct dump *dump, struct cursor *in)
{
	listing_open_list(&dump->listing, "words");
	for (uint32_t words = feature_word_count(in); words && !in->missing_bytes; words--)
		listing_layout(&dump->listing, in, ":s");
	listing_close(&dump->listing);
}

/* Newer versions of perf add a table for the CPUs that NRCPUS counts, and then their dies. */
static void list_cpu_topology(struct dump *dump, struct cursor *in)
{
	struct cursor cpus = metadata_feature(&dump->records->metadata, FEATURE_NRCPUS);
	struct listing *listing = &dump->listing;

	listing_layout(listing, in, "socket_siblings:[u :s ] core_siblings:[u :s ]");

	uint64_t table_bytes = cursor_u32(&cpus) * 2ULL * sizeof(uint32_t);

	if (cursor_left(in) < table_bytes || !table_bytes)
		return;

	struct cursor table = cursor_split(in, table_bytes);

	listing_layout(listing, &table, "cpus:[* core:i socket:i ]");
	if (cursor_left(in) >= sizeof(uint64_t))
		listing_layout(listing, in, "die_siblings:[u :s ]");
}

#define CAPABILITIES "capabilities:[u name:s value:s ]"

/* The layouts are those of listing_layout(). */
static const struct feature_type {
	const char *name;
	const char *layout;
	void (*list)(struct dump *dump, struct cursor *in);
} feature_types[FEATURE_COUNT] = {
	[FEATURE_TRACING_DATA] = { "TRACING_DATA", .list = list_tracing_data },
	[FEATURE_BUILD_ID] = { "BUILD_ID", .list = list_build_ids },
	[FEATURE_HOSTNAME] = { "HOSTNAME", "value:s" },
	[FEATURE_OSRELEASE] = { "OSRELEASE", "value:s" },
	[FEATURE_VERSION] = { "VERSION", "value:s" },
	[FEATURE_ARCH] = { "ARCH", "value:s" },
	[FEATURE_NRCPUS] = { "NRCPUS", "available:u online:u" },
	[FEATURE_CPUDESC] = { "CPUDESC", "value:s" },
	[FEATURE_CPUID] = { "CPUID", "value:s" },
	[FEATURE_TOTAL_MEM] = { "TOTAL_MEM", "kib:U" },
	[FEATURE_CMDLINE] = { "CMDLINE", .list = list_command },
	[FEATURE_EVENT_DESC] = { "EVENT_DESC", .list = list_event_names },
	[FEATURE_CPU_TOPOLOGY] = { "CPU_TOPOLOGY", .list = list_cpu_topology },
	[FEATURE_NUMA_TOPOLOGY] = { "NUMA_TOPOLOGY",
				    "nodes:[u node:u total_kib:U free_kib:U cpus:s ]" },
	[FEATURE_BRANCH_STACK] = { "BRANCH_STACK" },
	[FEATURE_PMU_MAPPINGS] = { "PMU_MAPPINGS", "pmus:[u type:u name:s ]" },
	[FEATURE_GROUP_DESC] = { "GROUP_DESC", "groups:[u name:s leader:u members:u ]" },
	[FEATURE_AUXTRACE] = { "AUXTRACE", "index:[U offset:X size:U ]" },
	[19] = { "STAT" },
	[20] = { "CACHE", "version:u caches:[u level:u line_size:u sets:u ways:u type:s "
			  "capacity:s cpus:s ]" },
	[FEATURE_SAMPLE_TIME] = { "SAMPLE_TIME", "first:U last:U" },
	[22] = { "MEM_TOPOLOGY", "version:U block_size:X nodes:U" },
	[FEATURE_CLOCKID] = { "CLOCKID", "resolution_ns:U" },
	[24] = { "DIR_FORMAT", "version:U" },
	[25] = { "BPF_PROG_INFO", "programs:u" },
	[26] = { "BPF_BTF", "objects:u" },
	[FEATURE_COMPRESSED] = { "COMPRESSED", "version:u type:u level:u ratio:u buffer_size:u" },
	[28] = { "CPU_PMU_CAPS", CAPABILITIES },
	[FEATURE_CLOCK_DATA] = { "CLOCK_DATA", "version:u clockid:u wall_ns:U clock_ns:U" },
	[30] = { "HYBRID_TOPOLOGY", "pmus:[u name:s cpus:s ]" },
	[31] = { "PMU_CAPS", "pmus:[u " CAPABILITIES " name:s ]" },
	[128] = { "SIMPLEPERF_FILE" },
	[FEATURE_SIMPLEPERF_META_INFO] = { "SIMPLEPERF_META_INFO", "items:[* key:z value:z ]" },
	[130] = { "SIMPLEPERF_DEBUG_UNWIND" },
	[131] = { "SIMPLEPERF_DEBUG_UNWIND_FILE" },
	[132] = { "SIMPLEPERF_FILE2" },
	[133] = { "SIMPLEPERF_ETM_BRANCH_LIST" },
	[FEATURE_HIPERF_SYMBOLS] = { "HIPERF_SYMBOLS", "files:[u path:s kind:u text_address:X "
						       "text_offset:X build_id:s "
						       "symbols:[u address:X length:u name:s ] ]" },
	[FEATURE_HIPERF_COMMAND] = { "HIPERF_WORKLOAD", "value:s" },
	[FEATURE_HIPERF_TIME] = { "HIPERF_RECORD_TIME", "value:s" },
	[195] = { "HIPERF_OFF_CPU" },
	[196] = { "HIPERF_DEVICE_HOST" },
	[FEATURE_HIPERF_STACKS] = { "HIPERF_STACKS",
				    "tables:[u pid:u table_size:u nodes:[u slot:u node:X ] ]" },
	[198] = { "HIPERF_COUNTERS", "value:s" },
	[FEATURE_CALLBOARD] = { "CALLBOARD", "items:[* :z ]" },
};

static void list_feature(struct dump *dump, enum perf_feature feature)
{
	const struct feature_type *type = &feature_types[feature];
	struct cursor in = metadata_feature(&dump->records->metadata, feature);
	struct listing *listing = &dump->listing;
	struct cb_error damage;

	listing_text(listing, "name", type->name ? type->name : "UNKNOWN");
	listing_unsigned(listing, "bit", feature);
	listing_hex(listing, "offset", in.file_offset);
	listing_unsigned(listing, "size", in.size);
	if (in.size && type->layout)
		listing_layout(listing, &in, type->layout);
	if (in.size && type->list)
		type->list(dump, &in);
	if (cursor_check(&in, "feature", &damage) < 0) {
		listing_text(listing, "damage", damage.message);
		record_reader_warn(dump->records, "%s", damage.message);
	}
}

void dump_features(struct dump *dump)
{
	listing_open_list(&dump->listing, "features");
	for (int feature = 0; feature < FEATURE_COUNT; feature++) {
		if (!metadata_has(&dump->records->metadata, feature))
			continue;
		listing_open_object(&dump->listing, NULL);
		list_feature(dump, feature);
		listing_close(&dump->listing);
	}
	listing_close(&dump->listing);
}
