#include "formats/perf/foreign/foreign.h"

#include <inttypes.h>

#include "base/numbers.h"
#include "formats/perf/container/build_ids.h"
#include "formats/perf/container/task_records.h"
#include "formats/perf/foreign/hiperf_names.h"
#include "formats/perf/foreign/recover.h"
#include "formats/perf/foreign/roles.h"
#include "formats/perf/foreign/sorter.h"
#include "formats/perf/foreign/stack.h"

/* Records wait for their turn in at most this much memory, or in less for a small file. */
#define MAX_SORTED_BYTES (1 * GIB)
#define MIN_SORTED_BYTES (16 * MIB)
#define SORTED_BYTES_PER_FILE_BYTE 16

/* perf dates the totals of --off-cpu from here on, to put them last. */
#define FIRST_MADE_UP_TIME_NS 0xffffffff00000000

struct foreign {
	struct record_reader *records;
	const struct sink *sink;
	struct roles roles;
	struct sorter sorter;
	struct hiperf_stacks hiperf_stacks;
	struct hiperf_names hiperf_names;
	struct intern build_ids; /* struct build_id by path */
	struct map leaving;	 /* threads between their sched_switch and their SWITCH record */
	struct blob scope;
	enum abi abi;
	const char *recovery_note;
	bool is_sorted; /* every record has a time */
	bool has_overflowed;
	uint64_t now_ns;
	uint64_t lost_records;
	uint64_t lost_by_counters;
	uint64_t callchain[MAX_CALLCHAIN_ENTRIES];
	struct decode_space space;
};

static int deliver(void *context, const struct perf_record *record, struct cb_error *err);

static int read_build_ids(struct foreign *foreign, struct cb_error *err)
{
	struct cursor in = metadata_feature(&foreign->records->metadata, FEATURE_BUILD_ID);

	foreign->build_ids.value_size = sizeof(struct build_id);
	for (struct perf_build_id entry; build_ids_next(&in, &entry);) {
		bool is_new;
		struct build_id *id =
			intern(&foreign->build_ids, entry.path, strlen(entry.path), &is_new);

		if (!id)
			return error_no_memory(err);
		/* With two binaries at one path, nothing says which mapping had which. */
		if (is_new)
			*id = entry.id;
		else if (memcmp(id, &entry.id, sizeof(*id)) != 0)
			*id = (struct build_id){};
	}
	return 0;
}

/* The recorder's command line is the best account of what was recorded. */
static const char *describe_scope(struct foreign *foreign)
{
	struct cursor in = metadata_feature(&foreign->records->metadata, FEATURE_CMDLINE);
	struct blob *scope = &foreign->scope;

	for (uint32_t words = feature_word_count(&in); words && !in.missing_bytes; words--) {
		const char *word = feature_string(&in);

		blob_printf(scope, "%s%s", scope->bytes.count ? " " : "",
			    scope->bytes.count || strchr(word, ' ') ? word : basename(word));
	}
	blob_zeroes(scope, 1);
	return scope->failed ? "" : (const char *)scope->bytes.items;
}

static uint32_t sample_hz_of(const struct perf_metadata *metadata)
{
	vec_for_each(each, &metadata->attrs) {
		const struct perf_event_attr *attr = &(*each)->fields;
		bool is_software = attr->type == PERF_TYPE_SOFTWARE;
		bool is_clock = is_software && attr->config <= PERF_COUNT_SW_TASK_CLOCK;

		if (attr->type == PERF_TYPE_TRACEPOINT || (is_software && !is_clock))
			continue;
		if (attr->freq)
			return min_u64(attr->sample_freq, UINT32_MAX);
		if (is_clock && attr->sample_period)
			return max_u64(NS_PER_S / attr->sample_period, 1);
	}
	return 0;
}

static int start(struct foreign *foreign, struct stream_info *info, struct cb_error *err)
{
	struct perf_metadata *metadata = &foreign->records->metadata;

	if (foreign->records->missing_end || *foreign->records->warning.message)
		TRY(recover_formats(metadata, &foreign->recovery_note, err));
	TRY(roles_update(&foreign->roles, metadata, err));
	TRY(read_build_ids(foreign, err));
	TRY(hiperf_stacks_read(&foreign->hiperf_stacks, metadata, err));
	TRY(hiperf_names_read(&foreign->hiperf_names, metadata, err));

	struct cursor machine = metadata_feature(metadata, FEATURE_ARCH);

	foreign->abi = abi_from_machine(feature_string(&machine));
	foreign->sorter = (struct sorter){ deliver, foreign, metadata->swap };
	foreign->is_sorted = true;
	vec_for_each(attr, &metadata->attrs)
		foreign->is_sorted &= (*attr)->fields.sample_id_all &&
				      (*attr)->fields.sample_type & PERF_SAMPLE_TIME;
	*info = (struct stream_info){ .abi = foreign->abi,
				      .scope = describe_scope(foreign),
				      .filter = "",
				      .sample_hz = sample_hz_of(metadata),
				      .has_switches = foreign->roles.has_switch_records,
				      .lacks_names = true,
				      .find_symbol = hiperf_names_find,
				      .symbols = &foreign->hiperf_names };
	return 0;
}

int foreign_create(struct record_reader *records, struct stream_info *info, struct foreign **out,
		   struct cb_error *err)
{
	struct foreign *foreign = calloc(1, sizeof(*foreign));

	if (!foreign)
		return error_no_memory(err);
	foreign->records = records;

	int rc = start(foreign, info, err);

	if (rc < 0)
		foreign_destroy(move(foreign));
	*out = foreign;
	return rc;
}

void foreign_destroy(struct foreign *foreign)
{
	if (!foreign)
		return;
	roles_deinit(&foreign->roles);
	sorter_deinit(&foreign->sorter);
	hiperf_stacks_deinit(&foreign->hiperf_stacks);
	hiperf_names_deinit(&foreign->hiperf_names);
	intern_deinit(&foreign->build_ids);
	map_deinit(&foreign->leaving, NULL);
	blob_deinit(&foreign->scope);
	free(foreign);
}

/* Time never goes back, though perf's own order slips now and then. */
static uint64_t advance_time(struct foreign *foreign, const struct perf_record *record,
			     uint64_t time_ns)
{
	if (time_ns && time_ns < foreign->now_ns && foreign->has_overflowed)
		record_reader_warn(
			foreign->records,
			"from offset 0x%" PRIx64
			" on, records are too far out of order to sort; times are inexact",
			record->offset);
	if (time_ns > foreign->now_ns && time_ns < FIRST_MADE_UP_TIME_NS)
		foreign->now_ns = time_ns;
	return foreign->now_ns;
}

static void take_stack(struct foreign *foreign, const struct perf_record *record,
		       const struct perf_sample *sample, struct snapshot *snapshot,
		       struct event *out)
{
	size_t count =
		sample_callchain(record, sample, &foreign->hiperf_stacks, foreign->callchain);

	/* The address of an entry is that of the tracepoint, and says nothing. */
	if (!count && sample->ip && out->kind != EVENT_ENTER)
		foreign->callchain[count++] = sample->ip;
	if (count)
		out->chain = chain_from_callchain(foreign->callchain, count, record->misc,
						  &foreign->space);
	if (out->kind == EVENT_ENTER)
		out->chain.kernel_count = 0;
	out->chain.leaf_is_exact = out->kind == EVENT_SAMPLE;
	if (out->chain.user_count <= 1 && sample_snapshot(record, sample, foreign->abi, snapshot)) {
		out->chain.user_count = 0;
		out->snapshot = snapshot;
	}
}

static int leave_out(struct foreign *foreign, const struct cb_error *why)
{
	return record_reader_warn(foreign->records, "%s; it was left out", why->message);
}

static int deliver_sample(struct foreign *foreign, const struct perf_record *record,
			  struct cb_error *err)
{
	struct perf_metadata *metadata = &foreign->records->metadata;
	struct perf_sample sample;
	struct snapshot snapshot;

	if (sample_parse(metadata, record, &sample, err) < 0)
		return leave_out(foreign, err);
	if (sample.attr->index >= foreign->roles.by_attr.count)
		TRY(roles_update(&foreign->roles, metadata, err));

	struct event event = { .cpu = sample.cpu,
			       .pid = sample.pid,
			       .tid = sample.tid,
			       .time_ns = advance_time(foreign, record, sample.time_ns) };

	role_decode(&foreign->roles.by_attr.items[sample.attr->index],
		    sample_abi(&sample, foreign->abi), record, &sample, &event);
	if (event.kind == EVENT_SWITCH_OUT) {
		if (!event.tid || event.tid == UINT32_MAX)
			return 0;
		if (!map_put(&foreign->leaving, event.tid, foreign))
			return error_no_memory(err);
	}
	if (event.kind != EVENT_EXIT)
		take_stack(foreign, record, &sample, &snapshot, &event);
	return sink_write(foreign->sink, &event, err);
}

/* The idle task, and one that has lost its id in dying, are no threads to follow. */
static bool decode_switch(struct foreign *foreign, uint16_t misc, struct event *out)
{
	bool was_sampled = map_remove(&foreign->leaving, out->tid);

	out->kind = misc & PERF_RECORD_MISC_SWITCH_OUT ? EVENT_SWITCH_OUT : EVENT_SWITCH_IN;
	if (out->kind == EVENT_SWITCH_OUT)
		out->switch_out.preempted = misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
	return out->tid && out->tid != UINT32_MAX &&
	       !(was_sampled && out->kind == EVENT_SWITCH_OUT);
}

static bool decode_loss(struct foreign *foreign, const struct perf_record *record,
			struct cursor body, const struct perf_sample *trailer, struct event *out)
{
	out->kind = EVENT_LOST;
	if (record->type == PERF_RECORD_LOST) {
		cursor_u64(&body); /* the event that found the buffer free again */
		out->lost = (struct lost_event){ LOST_RECORDS, cursor_u64(&body) };
		foreign->lost_records += out->lost.count;
		return true;
	}
	out->lost = (struct lost_event){ LOST_SAMPLES, cursor_u64(&body) };
	if (trailer->time_ns || !trailer->attr ||
	    !(trailer->attr->fields.read_format & READ_FORMAT_LOST))
		return true;
	/* perf adds each event's total at the end, and LOST records have told most of it. */
	foreign->lost_by_counters += out->lost.count;
	return false;
}

/* False for a record that makes no event after all. */
static bool amend_task_event(struct foreign *foreign, uint16_t misc, struct event *event)
{
	if (event->kind == EVENT_MMAP && !event->mmap.module.build_id.size) {
		struct module_id *module = &event->mmap.module;
		const struct build_id *id =
			intern_find(&foreign->build_ids, module->path, strlen(module->path));

		if (id && id->size)
			*module = (struct module_id){ module->path, *id };
	}
	/* A process that perf found running does not have its parent's mappings. */
	return !(event->kind == EVENT_FORK && misc & PERF_RECORD_MISC_FORK_EXEC &&
		 event->pid == event->tid);
}

static int deliver(void *context, const struct perf_record *record, struct cb_error *err)
{
	struct foreign *foreign = context;
	struct perf_sample trailer;
	struct cursor body;

	if (record->type == PERF_RECORD_SAMPLE)
		return deliver_sample(foreign, record, err);
	if (sample_parse_trailer(&foreign->records->metadata, record, &trailer, &body, err) < 0)
		return leave_out(foreign, err);

	struct event event = { .cpu = trailer.cpu, .pid = trailer.pid, .tid = trailer.tid };
	int rc;

	if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE)
		rc = decode_switch(foreign, record->misc, &event);
	else if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
		rc = decode_loss(foreign, record, body, &trailer, &event);
	else if (task_record_event(record->type, record->misc, &body, &event))
		rc = amend_task_event(foreign, record->misc, &event);
	else
		rc = cursor_check(&body, "record", err);
	if (rc <= 0)
		return rc < 0 ? leave_out(foreign, err) : 0;
	event.time_ns = advance_time(foreign, record, trailer.time_ns);
	return sink_write(foreign->sink, &event, err);
}

/* 0 for a record that has none, or is damaged. */
static uint64_t time_of(const struct perf_metadata *metadata, const struct perf_record *record,
			struct cb_error *err)
{
	struct perf_sample sample;
	struct cursor body;
	int rc = record->type == PERF_RECORD_SAMPLE
			 ? sample_parse(metadata, record, &sample, err)
			 : sample_parse_trailer(metadata, record, &sample, &body, err);

	return rc < 0 ? 0 : sample.time_ns;
}

int foreign_add(struct foreign *foreign, const struct perf_record *record, const struct sink *sink,
		struct cb_error *err)
{
	foreign->sink = sink;
	if (record->type == RECORD_FINISHED_ROUND)
		return sorter_end_round(&foreign->sorter, err);
	if (record->type >= RECORD_FIRST_OF_TOOLS)
		return 0;

	uint64_t time_ns =
		foreign->is_sorted ? time_of(&foreign->records->metadata, record, err) : 0;
	uint64_t room_bytes = MIN_SORTED_BYTES + SORTED_BYTES_PER_FILE_BYTE * record->offset;

	if (!time_ns)
		return deliver(foreign, record, err);
	TRY(sorter_add(&foreign->sorter, record, time_ns, err));
	if (sorter_bytes(&foreign->sorter) < min_u64(room_bytes, MAX_SORTED_BYTES))
		return 0;
	foreign->has_overflowed = true;
	return sorter_release_half(&foreign->sorter, err);
}

int foreign_finish(struct foreign *foreign, const struct sink *sink, struct cb_error *err)
{
	foreign->sink = sink;
	TRY(sorter_finish(&foreign->sorter, err));
	if (foreign->recovery_note)
		record_reader_add_note(foreign->records, foreign->recovery_note);
	if (foreign->lost_by_counters <= foreign->lost_records)
		return 0;

	const struct event rest = {
		.kind = EVENT_LOST,
		.time_ns = foreign->now_ns,
		.lost = { LOST_RECORDS, foreign->lost_by_counters - foreign->lost_records },
	};

	return sink_write(sink, &rest, err);
}
