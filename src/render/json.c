/* `report --json`. Keys may be added, and are never removed or changed. */
#include "analysis/failures.h"
#include "analysis/operations.h"
#include "base/numbers.h"
#include "render/json_causes.h"
#include "render/json_signals.h"
#include "render/json_waits.h"
#include "syscalls/syscalls.h"

#define JSON_VERSION 1

static json_t *with_split(json_t *object, const struct group *group)
{
	static const char *const keys[THREAD_STATES] = {
		[STATE_USER] = "user_ns",
		[STATE_KERNEL] = "kernel_ns",
		[STATE_BLOCKED_IN_CALL] = "blocked_in_call_ns",
		[STATE_RUNNABLE] = "runnable_ns",
		[STATE_BLOCKED_OUTSIDE] = "blocked_outside_ns",
		[STATE_IN_CALL] = "unsplit_call_ns",
		[STATE_UNKNOWN] = "unknown_ns",
	};

	object = json_with_count(object, "wall_ns", tally_weight(&group->tally, WEIGHT_WALL));
	for (int state = 0; state < THREAD_STATES; state++)
		object = json_with_count(object, keys[state], group->tally.ns[state]);
	object = json_with_count(object, "waiting_ns", group->waiting_ns);
	return json_with_count(object, "samples", group->tally.samples);
}

static json_t *with_calls(json_t *object, const struct tally *tally)
{
	object = json_with_count(object, "calls", tally->calls);
	object = json_with_count(object, "errors", tally->errors);
	object = json_with_count(object, "unfinished", tally->unfinished);
	object = json_with_count(object, "total_ns", tally->latency.total_ns);
	object = json_with_count(object, "median_ns", latency_percentile(&tally->latency, 50));
	object = json_with_count(object, "p99_ns", latency_percentile(&tally->latency, 99));
	object = json_with_count(object, "max_ns", tally->latency.max_ns);
	object = json_with_count(object, "bytes_read", tally->bytes_read);
	return json_with_count(object, "bytes_written", tally->bytes_written);
}

static json_t *named(const char *key, const char *name)
{
	return json_with(json_object(), key, json_text_or_null(name));
}

static json_t *describe_stack_counts(const uint64_t *counts)
{
	return json_pack("{sI sI sI sI}", "complete", json_count(counts[STACK_COMPLETE]),
			 "incomplete", json_count(counts[STACK_INCOMPLETE]), "unverified",
			 json_count(counts[STACK_UNVERIFIED]), "not_taken",
			 json_count(counts[STACK_NOT_TAKEN]));
}

static void write_heading(struct report *report, struct json_writer *writer)
{
	static const struct group nothing;
	const struct stream_totals *totals = correlator_totals(report->correlator);
	scoped(groups) struct groups all = group_rows(report, any_row, as_one);
	struct stack_counts stacks = report_stack_counts(report);
	uint64_t in_syscall = 0;

	intern_for_each(struct profile_row, row, &report->profile.rows)
		in_syscall += row->key.is_in_call ? row->tally.samples : 0;
	json_write_member(writer, "version", json_integer(JSON_VERSION));
	json_write_member(writer, "scope", json_text(report->info->scope));
	json_write_member(writer, "duration_ns",
			  json_integer(json_count(totals->end_ns - totals->start_ns)));
	json_write_member(writer, "lost", json_loss(totals));
	json_write_member(writer, "recorded_filter", json_text(report->info->filter));
	json_write_member(writer, "trigger", json_text(report->info->trigger ?: ""));
	json_write_member(writer, "content_bytes", json_integer(report->info->content_bytes));
	json_write_member(writer, "is_summary", json_boolean(report->info->is_summary));
	json_write_member(writer, "is_sampled", json_boolean(report->info->is_sampled));
	json_write_member(writer, "uses_io_uring", json_boolean(report_uses_io_uring(report)));
	json_write_member(writer, "stack_counts",
			  json_pack("{so so}", "calls", describe_stack_counts(stacks.of_calls),
				    "samples", describe_stack_counts(stacks.of_samples)));
	json_write_member(writer, "samples",
			  json_pack("{sI sI}", "total", json_count(totals->samples), "in_syscall",
				    json_count(in_syscall)));
	json_write_member(
		writer, "time",
		with_split(json_object(), all.sorted.count ? all.sorted.items[0] : &nothing));
}

/* A row is NULL when out of memory, and JSON's null for a group that is left out. */
typedef json_t *group_describer(const struct group *group);

/* It takes over the groups. */
static void write_groups(struct json_writer *writer, const char *key, struct groups given,
			 group_describer *describe)
{
	scoped(groups) struct groups groups = given;

	json_write_array(writer, key);
	vec_for_each(group, &groups.sorted) {
		json_t *row = describe(*group);

		if (!json_is_null(row))
			json_write_item(writer, row);
	}
}

static void write_table(struct report *report, struct json_writer *writer, const char *key,
			row_selector *select, part_classifier *classify, group_describer *describe)
{
	write_groups(writer, key, group_rows(report, select, classify), describe);
}

static json_t *with_all(json_t *object, const struct group *group)
{
	return with_split(with_calls(object, &group->tally), group);
}

static json_t *describe_named(const struct group *group)
{
	return with_all(named("name", group->key.label), group);
}

/* Not so of calls that the recording's filter dropped. A sampled one has a time and no count. */
static bool has_calls(const struct group *group)
{
	return group->tally.calls || group->tally.latency.total_ns;
}

static json_t *describe_syscall(const struct group *group)
{
	return has_calls(group) ? describe_named(group) : json_null();
}

static bool has_syscalls(const struct group *group)
{
	return has_calls(group) && *group->key.label;
}

static json_t *stack_row(const struct group *group)
{
	return json_with_stack(named("syscall", group->key.label), group->key.object);
}

static json_t *describe_call_stack(const struct group *group)
{
	return has_syscalls(group) ? with_all(stack_row(group), group) : json_null();
}

static json_t *describe_other_stack(const struct group *group)
{
	return has_syscalls(group) ? json_null() : with_split(stack_row(group), group);
}

static json_t *describe_operation(const struct group *group)
{
	struct operation_id id = operation_of_key(&group->heaviest.row->key);
	json_t *row = named("name", operation_name(id).text);

	row = json_with(row, "interface", json_text(operation_interface_name(id)));
	row = json_with(row, "on", json_text_or_null(group->key.label));
	return json_with_stack(with_calls(row, &group->tally), group->key.object);
}

static struct group_key by_failure_site(struct report *report, const struct part *part)
{
	const struct profile_key *key = &part->row->key;

	return (struct group_key){ key->target, key->stack,
				   (uint64_t)key->syscall.number << 32 | key->error };
}

static json_t *describe_failure(const struct group *group)
{
	const struct profile_key *key = &group->heaviest.row->key;
	json_t *row = named("syscall", syscall_name(key->syscall).text);

	row = json_with(row, "errno",
			key->error ? json_text(errno_name(key->error).text) : json_null());
	row = json_with(row, "is_routine",
			json_boolean(failure_gravity(group->heaviest.row) != FAILURE_REAL));
	row = json_with(row, "path", json_text_or_null(key->target));
	return json_with_stack(json_with_count(row, "calls", group->weight), key->stack);
}

static void write_failures(struct report *report, struct json_writer *writer)
{
	scoped(vec) struct parts parts = {};

	select_failures(report, &parts);

	scoped(groups) struct groups sites = group_parts(report, &parts, by_failure_site);

	json_write_array(writer, "failures");
	vec_for_each(site, &sites.sorted)
		json_write_item(writer, describe_failure(*site));
}

static json_t *describe_thread(const struct group *group)
{
	const struct traced_thread *thread = group->key.object;

	return with_all(json_pack("{sI sI so sI sI}", "pid", json_count(thread->process->pid),
				  "tid", json_count(thread->tid), "comm", json_text(thread->comm),
				  "start_ns", json_count(thread->start_ns), "end_ns",
				  json_count(thread->end_ns)),
			group);
}

static json_t *describe_labels(const char *lines)
{
	scoped(free) char *copy = strdup(lines);
	json_t *object = copy ? json_object() : NULL;

	for (char *rest = copy, *value; (value = strsep(&rest, "\n"));) {
		const char *key = strsep(&value, "=");

		if (value)
			json_object_set_new(object, key, json_text(value));
	}
	return object;
}

static json_t *describe_process(const struct group *group)
{
	const struct traced_process *process = group->key.object;
	json_t *argv = json_array();

	for (const char *at = process->argv; at < process->argv + process->argv_bytes;
	     at += strlen(at) + 1)
		argv = json_with_item(argv, json_text(at));
	return with_all(
		json_pack(
			"{sI so sI so so so so sI sI so}", "pid", json_count(process->pid), "title",
			process->title ? json_text(process->title) : json_null(), "parent_pid",
			json_count(process->parent_pid), "comm", json_text(process->comm), "argv",
			argv, "container", json_text_or_null(process->container), "labels",
			describe_labels(process->labels), "start_ns", json_count(process->start_ns),
			"end_ns", json_count(process->end_ns), "wait_status",
			process->has_status ? json_integer(process->wait_status) : json_null()),
		group);
}

static json_t *describe_open_call(const struct open_call *call)
{
	return json_with_stack(json_pack("{sI sI so so so sI sb sb sb}", "pid",
					 json_count(call->pid), "tid", json_count(call->tid),
					 "comm", json_text(call->comm), "syscall",
					 json_text(syscall_name(call->syscall).text), "on",
					 json_text_or_null(call->target), "duration_ns",
					 json_count(call->duration_ns), "began_before",
					 call->began_before, "thread_ended", call->thread_ended,
					 "is_waiting_for_work", call->row->purpose == PURPOSE_IDLE),
			       call->stack);
}

static json_t *describe_sampled_event(struct report *report, const struct sampled_event *event)
{
	scoped(vec) struct parts parts = {};
	json_t *rows = json_array();
	uint64_t samples = 0;

	select_parts(report, &event->profile, sampled_row, NULL, &parts);

	scoped(groups) struct groups functions = group_parts(report, &parts, by_function);

	vec_for_each(function, &functions.sorted) {
		json_t *row = named("name", (*function)->key.label);

		row = json_with_count(row, "samples", (*function)->tally.samples);
		rows = json_with_item(rows, json_with_count(row, "period", (*function)->weight));
		samples += (*function)->tally.samples;
	}
	return json_with(json_with_count(named("name", intern_key(event)), "samples", samples),
			 "functions", rows);
}

static json_t *describe_frame(const struct frame *frame)
{
	const char *path = frame->module ? frame->module->id.path : "";
	char offset[20];
	json_t *locations = json_array();

	sprintf(offset, "0x%llx", (unsigned long long)frame->offset);
	for (uint32_t i = 0; i < frame->location_count; i++) {
		const struct source_location *at = &frame->locations[i];

		locations = json_with_item(locations, json_pack("{so so sI}", "function",
								json_text(at->function), "file",
								json_text(at->file), "line",
								json_count(at->line)));
	}
	return json_pack("{so ss ss sb so}", "module", json_text(path), "build_id",
			 format_build_id(frame->module).text, "offset", offset, "is_kernel",
			 frame->kind == CODE_KERNEL, "locations", locations);
}

static int write_report(struct report *report, struct json_writer writer, struct cb_error *err)
{
	const struct stacks *stacks = correlator_stacks(report->correlator);

	write_heading(report, &writer);
	json_write_causes(report, &writer);
	write_table(report, &writer, "syscalls", call_row, by_activity, describe_syscall);
	write_table(report, &writer, "stacks", call_row, by_stack, describe_call_stack);
	write_table(report, &writer, "other_stacks", any_row, by_stack, describe_other_stack);
	write_groups(&writer, "files", group_files(report), describe_named);
	write_groups(&writer, "operations", group_operations(report, true), describe_operation);
	write_failures(report, &writer);
	write_table(report, &writer, "containers", any_row, by_container, describe_named);
	write_table(report, &writer, "functions", function_row, by_function, describe_named);
	if (report->profile.by_thread) {
		write_table(report, &writer, "threads", busy_row, by_thread, describe_thread);
		write_table(report, &writer, "processes", busy_row, by_process, describe_process);
	}
	json_write_waits(report, &writer);
	json_write_signals(report, &writer);
	json_write_array(&writer, "open_calls");
	vec_for_each(call, &report->open_calls)
		json_write_item(&writer, describe_open_call(call));
	json_write_array(&writer, "sampled_events");
	intern_for_each(struct sampled_event, event, &report->sampled_events)
		json_write_item(&writer, describe_sampled_event(report, event));
	json_write_array(&writer, "frame_table");
	for (size_t i = 0; i < frames_count(stacks); i++)
		json_write_item(&writer, describe_frame(frames_at(stacks, i)));
	writer.has_failed |= report->ran_out_of_memory;
	return json_write_end(&writer, err);
}

int report_print_json(struct report *report, FILE *out, struct cb_error *err)
{
	return write_report(report, (struct json_writer){ out }, err);
}

int report_print_json_line(struct report *report, FILE *out, struct cb_error *err)
{
	uint64_t end_ns = correlator_totals(report->correlator)->end_ns;
	struct json_writer writer = { out, .is_one_line = true };

	json_write_member(&writer, "end_unix_ns",
			  json_integer(json_count(end_ns + report->info->wall_offset_ns)));
	return write_report(report, writer, err);
}
