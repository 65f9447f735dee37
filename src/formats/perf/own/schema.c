#include "formats/perf/own/schema.h"

#include <inttypes.h>
#include <time.h>

#include "base/numbers.h"
#include "formats/perf/container/tracing_data.h"

struct field {
	const char *declaration; /* NULL ends a list */
	uint16_t offset;
	uint16_t size;
	bool is_signed;
};

#define FIELD(raw, member, declaration, is_signed)                                        \
	{                                                                                 \
		declaration, offsetof(struct raw, member), sizeof((struct raw){}.member), \
			is_signed                                                         \
	}
#define SIGNED(raw, member, declaration) FIELD(raw, member, declaration, true)
#define UNSIGNED(raw, member, declaration) FIELD(raw, member, declaration, false)

static const struct field enter_fields[] = {
	SIGNED(raw_enter, id, "long id"),
	UNSIGNED(raw_enter, args, "unsigned long args[6]"),
	UNSIGNED(raw_enter, start_ns, "u64 start_ns"),
	UNSIGNED(raw_enter, details, "__data_loc char[] details"),
	UNSIGNED(raw_enter, flags, "u32 flags"),
	UNSIGNED(raw_enter, stack, "u8 stack"),
	UNSIGNED(raw_enter, goroutine, "u64 goroutine"),
	{},
};

static const struct field exit_fields[] = {
	SIGNED(raw_exit, id, "long id"),
	SIGNED(raw_exit, ret, "long ret"),
	UNSIGNED(raw_exit, end_ns, "u64 end_ns"),
	UNSIGNED(raw_exit, details, "__data_loc char[] details"),
	{},
};

static const struct field switch_fields[] = {
	UNSIGNED(raw_switch, prev_comm, "char prev_comm[16]"),
	SIGNED(raw_switch, prev_pid, "pid_t prev_pid"),
	SIGNED(raw_switch, prev_prio, "int prev_prio"),
	SIGNED(raw_switch, prev_state, "long prev_state"),
	UNSIGNED(raw_switch, next_comm, "char next_comm[16]"),
	SIGNED(raw_switch, next_pid, "pid_t next_pid"),
	SIGNED(raw_switch, next_prio, "int next_prio"),
	UNSIGNED(raw_switch, call.start_ns, "u64 call_start_ns"),
	SIGNED(raw_switch, call.id, "int call_id"),
	UNSIGNED(raw_switch, call.state, "u8 call_state"),
	UNSIGNED(raw_switch, stack, "u8 stack"),
	UNSIGNED(raw_switch, preempted, "u8 preempted"),
	UNSIGNED(raw_switch, waited_ns, "u64 waited_ns"),
	{},
};

static const struct field wake_fields[] = {
	SIGNED(raw_wake, woken_tid, "pid_t woken_tid"),
	SIGNED(raw_wake, call_id, "int call_id"),
	UNSIGNED(raw_wake, call_state, "u8 call_state"),
	UNSIGNED(raw_wake, stack, "u8 stack"),
	{},
};

static const struct field park_fields[] = {
	UNSIGNED(raw_park, goroutine, "u64 goroutine"),
	UNSIGNED(raw_park, stack, "u8 stack"),
	{},
};

static const struct field wait_note_fields[] = {
	UNSIGNED(raw_wait_note, ns, "u64 ns"),
	SIGNED(raw_wait_note, tid, "pid_t tid"),
	SIGNED(raw_wait_note, own_id, "pid_t own_id"),
	UNSIGNED(raw_wait_note, text, "__data_loc char[] text"),
	UNSIGNED(raw_wait_note, kind, "u8 kind"),
	UNSIGNED(raw_wait_note, waker, "u8 waker"),
	{},
};

static const struct field signal_fields[] = {
	SIGNED(raw_signal, info.number, "int sig"),
	SIGNED(raw_signal, info.error, "int errno"),
	SIGNED(raw_signal, info.code, "int code"),
	UNSIGNED(raw_signal, info.fields, "u32 fields[8]"),
	UNSIGNED(raw_signal, memory_limit_bytes, "u64 memory_limit"),
	SIGNED(raw_signal, other_pid, "pid_t other_pid"),
	SIGNED(raw_signal, other_tid, "pid_t other_tid"),
	UNSIGNED(raw_signal, step, "u8 step"),
	UNSIGNED(raw_signal, stack, "u8 stack"),
	{},
};

static const struct field operation_fields[] = {
	UNSIGNED(raw_operation, start_ns, "u64 start_ns"),
	SIGNED(raw_operation, result, "long result"),
	SIGNED(raw_operation, waiter_tid, "pid_t waiter_tid"),
	UNSIGNED(raw_operation, details, "__data_loc char[] details"),
	UNSIGNED(raw_operation, interface, "u8 interface"),
	UNSIGNED(raw_operation, opcode, "u8 opcode"),
	UNSIGNED(raw_operation, ending, "u8 ending"),
	UNSIGNED(raw_operation, flags, "u8 flags"),
	UNSIGNED(raw_operation, stack, "u8 stack"),
	{},
};

static const struct field sum_fields[] = {
	SIGNED(raw_sum, id, "int id"),
	UNSIGNED(raw_sum, compat, "u8 compat"),
	UNSIGNED(raw_sum, stack, "u8 stack"),
	UNSIGNED(raw_sum, first_bucket, "u16 first_bucket"),
	UNSIGNED(raw_sum, calls, "u64 calls"),
	UNSIGNED(raw_sum, errors, "u64 errors"),
	UNSIGNED(raw_sum, total_ns, "u64 total_ns"),
	UNSIGNED(raw_sum, max_ns, "u64 max_ns"),
	UNSIGNED(raw_sum, histogram, "__data_loc u32[] histogram"),
	{},
};

static const struct field sum_time_fields[] = {
	SIGNED(raw_sum_time, id, "int id"),
	UNSIGNED(raw_sum_time, compat, "u8 compat"),
	{},
};

static const struct field name_fields[] = {
	UNSIGNED(raw_name, offset, "u64 offset"),
	UNSIGNED(raw_name, inode, "u64 inode"),
	UNSIGNED(raw_name, path, "__data_loc char[] path"),
	UNSIGNED(raw_name, build_id, "__data_loc u8[] build_id"),
	UNSIGNED(raw_name, locations, "__data_loc char[] locations"),
	UNSIGNED(raw_name, exact, "u8 exact"),
	{},
};

static const struct field process_fields[] = {
	UNSIGNED(raw_process, argv, "__data_loc char[] argv"),
	UNSIGNED(raw_process, container, "__data_loc char[] container"),
	UNSIGNED(raw_process, labels, "__data_loc char[] labels"),
	{},
};

static const struct field status_fields[] = {
	SIGNED(raw_status, wait_status, "int wait_status"),
	{},
};

static const struct field lost_fields[] = {
	UNSIGNED(raw_lost, count, "u64 count"),
	UNSIGNED(raw_lost, kind, "u32 kind"),
	{},
};

static const struct field info_fields[] = {
	UNSIGNED(raw_info, items, "__data_loc char[] items"),
	{},
};

#define PRINT_ENTER                                                                        \
	"\"NR %ld (%lx, %lx, %lx, %lx, %lx, %lx)\", REC->id, REC->args[0], REC->args[1], " \
	"REC->args[2], REC->args[3], REC->args[4], REC->args[5]"
#define PRINT_EXIT "\"NR %ld = %ld\", REC->id, REC->ret"
#define PRINT_SWITCH                                                                          \
	"\"prev_comm=%s prev_pid=%d prev_prio=%d prev_state=%s ==> next_comm=%s next_pid=%d " \
	"next_prio=%d\", REC->prev_comm, REC->prev_pid, REC->prev_prio, "                     \
	"__print_symbolic(REC->prev_state, { 0, \"R\" }, { 1, \"S\" }, { 2, \"D\" }, "        \
	"{ 4, \"T\" }, { 8, \"t\" }, { 16, \"X\" }, { 32, \"Z\" }, { 128, \"I\" }), "         \
	"REC->next_comm, REC->next_pid, REC->next_prio"
#define PRINT_WAIT_NOTE                                                                      \
	"\"kind=%u waker=%u tid=%d ns=%llu %s\", REC->kind, REC->waker, REC->tid, REC->ns, " \
	"__get_str(text)"
#define PRINT_SIGNAL                                                                            \
	"\"sig=%d code=%d %s other_pid=%d\", REC->sig, REC->code, __print_symbolic(REC->step, " \
	"{ 0, \"sent\" }, { 1, \"handled\" }, { 2, \"ignored\" }, { 3, \"stopped\" }, "         \
	"{ 4, \"fatal\" }, { 5, \"oom\" }), REC->other_pid"
#define PRINT_SUM                                                                           \
	"\"NR %d calls=%llu errors=%llu total_ns=%llu max_ns=%llu\", REC->id, REC->calls, " \
	"REC->errors, REC->total_ns, REC->max_ns"

#define RAW PERF_SAMPLE_RAW
#define CHAIN PERF_SAMPLE_CALLCHAIN

static const struct description {
	const char *name;
	uint64_t sample_type;
	const struct field *fields; /* NULL unless it is a tracepoint */
	const char *print;
} events[OWN_EVENTS] = {
	[OWN_CPU_CLOCK] = { "cpu-clock", CHAIN | RAW },
	[OWN_ENTER] = { "raw_syscalls:sys_enter", CHAIN | RAW, enter_fields, PRINT_ENTER },
	[OWN_EXIT] = { "raw_syscalls:sys_exit", RAW, exit_fields, PRINT_EXIT },
	[OWN_ENTER_COMPAT] = { "callboard:sys_enter_compat", CHAIN | RAW, enter_fields,
			       PRINT_ENTER },
	[OWN_EXIT_COMPAT] = { "callboard:sys_exit_compat", RAW, exit_fields, PRINT_EXIT },
	[OWN_SAMPLED_CALL] = { "callboard:call", CHAIN | RAW, enter_fields, PRINT_ENTER },
	[OWN_SAMPLED_CALL_COMPAT] = { "callboard:call_compat", CHAIN | RAW, enter_fields,
				      PRINT_ENTER },
	[OWN_SWITCH] = { "sched:sched_switch", CHAIN | RAW, switch_fields, PRINT_SWITCH },
	[OWN_OFF_CPU] = { "offcpu-time", CHAIN },
	[OWN_SUM] = { "callboard:sum", CHAIN | RAW, sum_fields, PRINT_SUM },
	[OWN_SUM_TIME] = { "callboard:sum_time", CHAIN | RAW, sum_time_fields,
			   "\"NR %d\", REC->id" },
	[OWN_NAME] = { "callboard:name", RAW, name_fields,
		       "\"0x%llx is %s\", REC->offset, __get_str(locations)" },
	[OWN_PROCESS] = { "callboard:process", RAW, process_fields,
			  "\"%s %s\", __get_str(argv), __get_str(container)" },
	[OWN_STATUS] = { "callboard:status", RAW, status_fields,
			 "\"wait_status=0x%x\", REC->wait_status" },
	[OWN_LOST] = { "callboard:lost", RAW, lost_fields,
		       "\"kind=%u count=%llu\", REC->kind, REC->count" },
	[OWN_WAKE] = { "callboard:wake", CHAIN | RAW, wake_fields,
		       "\"woken_tid=%d\", REC->woken_tid" },
	[OWN_PARK] = { "callboard:park", CHAIN | RAW, park_fields,
		       "\"goroutine=%llu\", REC->goroutine" },
	[OWN_WAIT_NOTE] = { "callboard:wait_note", RAW, wait_note_fields, PRINT_WAIT_NOTE },
	[OWN_SIGNAL] = { "callboard:signal", CHAIN | RAW, signal_fields, PRINT_SIGNAL },
	[OWN_OPERATION] = { "callboard:operation", CHAIN | RAW, operation_fields,
			    "\"interface=%u opcode=%u result=%ld\", REC->interface, REC->opcode, "
			    "REC->result" },
	[OWN_TITLE] = { "callboard:title", RAW, process_fields, "\"%s\", __get_str(argv)" },
	[OWN_INFO] = { "callboard:info", RAW, info_fields, "\"%s\", __get_str(items)" },
};

const char *own_event_name(enum own_event event)
{
	return events[event].name;
}

static struct perf_event_attr attr_fields(enum own_event event, const struct stream_info *info)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT,
		.config = OWN_FORMAT_ID(event),
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
			       events[event].sample_type,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};

	if (event == OWN_OFF_CPU) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_BPF_OUTPUT;
		attr.freq = 1;
	} else if (event == OWN_CPU_CLOCK) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_CPU_CLOCK;
		attr.freq = 1;
		/* samply needs a rate also without samples: it is the grain of its off-CPU view. */
		attr.sample_freq = info->sample_hz ? info->sample_hz : 1000;
		attr.mmap = attr.mmap2 = attr.build_id = attr.comm = attr.comm_exec = attr.task = 1;
		attr.context_switch = info->has_switches;
	}
	return attr;
}

static void put_format(struct blob *out, enum own_event event)
{
	const struct description *description = &events[event];

	blob_printf(out, "name: %s\nID: %d\n%s", strchr(description->name, ':') + 1,
		    OWN_FORMAT_ID(event), tracepoint_common_fields);
	for (const struct field *field = description->fields; field->declaration; field++)
		blob_printf(out, "\tfield:%s;\toffset:%u;\tsize:%u;\tsigned:%d;\n",
			    field->declaration, field->offset, field->size, field->is_signed);
	blob_printf(out, "\nprint fmt: %s\n", description->print);
}

static void describe_tracepoints(struct blob *out)
{
	struct tracepoint_format formats[OWN_EVENTS];
	struct blob texts[OWN_EVENTS] = {};
	char systems[OWN_EVENTS][16];
	size_t count = 0;

	for (enum own_event event = 0; event < OWN_EVENTS; event++) {
		const char *name = events[event].name;

		if (!events[event].fields)
			continue;
		snprintf(systems[count], sizeof(*systems), "%.*s", (int)strcspn(name, ":"), name);
		put_format(&texts[count], event);
		formats[count] = (struct tracepoint_format){ systems[count],
							     (char *)texts[count].bytes.items,
							     texts[count].bytes.count };
		out->failed |= texts[count++].failed;
	}
	tracing_data_write(out, formats, count);
	while (count)
		blob_deinit(&texts[--count]);
}

int schema_describe(struct perf_metadata *metadata, const struct stream_info *info, bool pipe_mode,
		    struct cb_error *err)
{
	for (enum own_event event = 0; event < (pipe_mode ? OWN_EVENTS : OWN_INFO); event++) {
		struct perf_attr *attr;

		TRY(metadata_add_attr(metadata, &attr, err));
		attr->fields = attr_fields(event, info);
		TRY(metadata_name_attr(attr, events[event].name, strlen(events[event].name), err));
		for (int i = 0; i < (event == OWN_OFF_CPU ? OFF_CPU_IDS : 1); i++)
			TRY(metadata_add_id(metadata, attr, OWN_SAMPLE_ID(event) + i, err));
	}
	metadata_write_names(metadata);
	describe_tracepoints(metadata_start_feature(metadata, FEATURE_TRACING_DATA));
	return 0;
}

#define MAX_INFO_TEXT_BYTES 16384

void own_info_write(struct blob *out, const struct own_info *info)
{
	const struct stream_info *stream = &info->stream;

	blob_printf(out, "version=%d%c", FORMAT_VERSION, 0);
	blob_printf(out, "machine=%s%c", abi_machine(stream->abi), 0);
	blob_printf(out, "scope=%.*s%c", MAX_INFO_TEXT_BYTES, stream->scope, 0);
	blob_printf(out, "filter=%.*s%c", MAX_INFO_TEXT_BYTES, stream->filter, 0);
	blob_printf(out, "sample_hz=%" PRIu32 "%c", stream->sample_hz, 0);
	blob_printf(out, "switches=%d%c", stream->has_switches, 0);
	if (stream->content_bytes)
		blob_printf(out, "content_bytes=%" PRIu32 "%c", stream->content_bytes, 0);
	blob_printf(out, "wakers=%d%c", stream->has_wakers, 0);
	blob_printf(out, "summary=%d%c", stream->is_summary, 0);
	blob_printf(out, "sampled=%d%c", stream->is_sampled, 0);
	blob_printf(out, "saw_start=%d%c", stream->saw_start, 0);
	if (stream->trigger && *stream->trigger)
		blob_printf(out, "trigger=%.*s%c", MAX_INFO_TEXT_BYTES, stream->trigger, 0);
	if (info->has_ended)
		blob_printf(out, "start_ns=%" PRIu64 "%cend_ns=%" PRIu64 "%c", info->start_ns, 0,
			    info->end_ns, 0);
}

/* "" if there is no such item. */
static const char *item_text(struct cursor in, const char *key)
{
	size_t length = strlen(key);

	while (cursor_left(&in)) {
		const char *item = cursor_string(&in);

		if (!strncmp(item, key, length) && item[length] == '=')
			return item + length + 1;
	}
	return "";
}

static uint64_t item_number(struct cursor in, const char *key)
{
	return strtoull(item_text(in, key), NULL, 10);
}

int own_info_read(struct cursor in, struct own_info *out, struct cb_error *err)
{
	uint64_t version = item_number(in, "version");

	if (!version)
		return error_set(err, -EINVAL, "no format version at offset 0x%" PRIx64,
				 in.file_offset);
	if (version > FORMAT_VERSION)
		return error_set(err, -ENOTSUP,
				 "the recording has format version %" PRIu64
				 " (at offset 0x%" PRIx64 ") and this callboard reads up to "
				 "version %d; upgrade callboard",
				 version, in.file_offset, FORMAT_VERSION);
	*out = (struct own_info){
		.stream = { .format_version = version,
			    .abi = abi_from_machine(item_text(in, "machine")),
			    .scope = item_text(in, "scope"),
			    .filter = item_text(in, "filter"),
			    .trigger = item_text(in, "trigger"),
			    .sample_hz = item_number(in, "sample_hz"),
			    .has_switches = item_number(in, "switches"),
			    .content_bytes = item_number(in, "content_bytes"),
			    .has_wakers = item_number(in, "wakers"),
			    .is_summary = item_number(in, "summary"),
			    .is_sampled = item_number(in, "sampled"),
			    .saw_start = item_number(in, "saw_start") },
		.start_ns = item_number(in, "start_ns"),
		.end_ns = item_number(in, "end_ns"),
		.has_ended = *item_text(in, "end_ns"),
	};
	return 0;
}
