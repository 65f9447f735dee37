/* The first screen: what is stuck, where the time went, and what failed. */
#include "base/numbers.h"
#include "base/text.h"
#include "report/sections.h"
#include "report/stack_text.h"
#include "syscalls/syscalls.h"

#define DETAIL_INDENT 12 /* where the lines under a row begin */
#define MAX_TARGET_BYTES 240
#define STUCK_NS (100 * NS_PER_MS)

static bool has_many_names(const struct report *report)
{
	return correlator_totals(report->correlator)->threads > 1;
}

static const char *path_of(struct report *report, const struct profile_key *key, bool merges_leaf)
{
	struct path_style style = { .comm = has_many_names(report) && *key->comm ? key->comm : NULL,
				    .indent = DETAIL_INDENT + 2,
				    .lines = 2,
				    .merges_leaf = merges_leaf };

	return stack_path(report, key->stack, &style);
}

/* Stacks that would read the same are one. */
static struct group_key by_path(struct report *report, const struct part *part)
{
	const struct profile_key *key = &part->row->key;

	if (!key->stack->count && key->stack->state != STACK_INCOMPLETE)
		return (struct group_key){ "" };
	return (struct group_key){ path_of(report, key, true) };
}

static struct group_key by_stack_and_name(struct report *report, const struct part *part)
{
	return (struct group_key){ part->row->key.comm, part->row->key.stack };
}

/* Many rows share a stack, and a path is costly to make: so it is made once for each. */
static struct groups group_by_path(struct report *report, const struct parts *parts)
{
	scoped(groups) struct groups stacks = group_parts(report, parts, by_stack_and_name);
	scoped(vec) struct parts merged = {};

	vec_for_each(stack, &stacks.sorted)
		if (!vec_push(&merged, (struct part){ (*stack)->heaviest.row, (*stack)->weight }))
			report->ran_out_of_memory = true;
	return group_parts(report, &merged, by_path);
}

typedef struct quantity weight_format(uint64_t weight);

/* The heaviest paths of a group, each with its weight. The first is always shown. */
static void print_paths(struct report *report, FILE *out, const struct group *group, size_t most,
			uint64_t least_weight, weight_format *format, const char *without_stack)
{
	scoped(groups) struct groups paths = group_by_path(report, &group->parts);

	for (size_t i = 0; i < paths.sorted.count && i < most; i++) {
		const struct group *path = paths.sorted.items[i];
		const char *text = without_stack;
		struct quantity weight = {};

		if (i && path->weight < max_u64(least_weight, 1))
			break;
		if (*path->key.label)
			text = path_of(report, &path->heaviest.row->key, false);
		if (path->weight != group->weight && format)
			weight = format(path->weight);
		if (text)
			fprintf(out, "%*s%s  %s\n", (int)(DETAIL_INDENT - shown_width(weight.text)),
				"", weight.text, text);
	}
}

static const char *short_target(struct report *report, const char *target)
{
	int bytes = whole_prefix(target, MAX_TARGET_BYTES);

	return target[bytes] ? report_label(report, "%.*s…", bytes, target) : target;
}

/*
 * Ends a row with the heaviest labels, as many as fit. One that is too long gets the next line.
 * If none stands out, it counts them as so many of `kind`. `used` is how far the row has come.
 */
static void end_row_with(struct report *report, FILE *out, size_t used, size_t start,
			 const struct groups *labels, uint64_t whole, const char *kind)
{
	const size_t room_for_rest = strlen(", 1,000 more");
	size_t left = 0;
	size_t shown = 0;

	vec_for_each(label, &labels->sorted)
		left += *(*label)->key.label != '\0';
	vec_for_each(label, &labels->sorted) {
		const char *text = short_target(report, (*label)->key.label);

		if (!*text)
			continue;
		if (!shown && left > 2 && (*label)->weight < whole / 20) {
			text = report_label(report, "%s %s", format_count(left).text, kind);
			left = 1;
		} else if ((*label)->weight != whole)
			text = report_label(report, "%s (%s)", text,
					    format_share((*label)->weight, whole).text);

		size_t width = shown_width(text) + (left > 1 ? room_for_rest : 0);

		if (shown && used + 2 + width > SCREEN_COLUMNS)
			break;
		if (shown) {
			used += fprintf(out, ", ");
		} else if (max_u64(start, used + 2) + width <= SCREEN_COLUMNS) {
			used += fprintf(out, "%*s", (int)(max_u64(start, used + 2) - used), "");
		} else {
			used = fprintf(out, "\n%*son ", DETAIL_INDENT + 2, "") - 1;
		}
		text_print(out, text, NULL);
		used += shown_width(text);
		shown++;
		if (!--left)
			break;
	}
	if (left)
		fprintf(out, ", %s more", format_count(left).text);
	fputc('\n', out);
}

static size_t last_column_start(const struct column *columns)
{
	size_t start = 2;

	for (; columns[1].title; columns++)
		start += abs(columns->width) + 2;
	return start;
}

static bool work_in_call(const struct profile_row *row, uint64_t *weight)
{
	busy_row(row, weight);
	*weight -= row->tally.ns[STATE_RUNNABLE];
	return row->key.is_in_call;
}

/* The wait for a CPU once work has come is not part of the call that waited for it. */
static uint64_t cpu_wait_in_call_ns(const struct profile_row *row)
{
	return row->key.is_in_call && !row->key.is_idle ? row->tally.ns[STATE_RUNNABLE] : 0;
}

static bool time_in_call(const struct profile_row *row, uint64_t *weight)
{
	bool is_in_call = work_in_call(row, weight);

	*weight += cpu_wait_in_call_ns(row);
	return is_in_call;
}

static bool other_wait_for_cpu(const struct profile_row *row, uint64_t *weight)
{
	return (*weight = row->tally.ns[STATE_RUNNABLE] - cpu_wait_in_call_ns(row));
}

static bool user_code(const struct profile_row *row, uint64_t *weight)
{
	return (*weight = row->tally.ns[STATE_USER]);
}

static bool wait_for_cpu(const struct profile_row *row, uint64_t *weight)
{
	return (*weight = row->tally.ns[STATE_RUNNABLE]);
}

static bool blocked_outside(const struct profile_row *row, uint64_t *weight)
{
	return (*weight = row->tally.ns[STATE_BLOCKED_OUTSIDE]);
}

static bool wait_for_work(const struct profile_row *row, uint64_t *weight)
{
	return (*weight = row_waiting_ns(row));
}

static const char USER_CODE[] = "user code";
static const char RUNNING[] = "running";

void select_activities(struct report *report, enum cpu_waits cpu_waits, struct parts *parts)
{
	const struct profile *profile = &report->profile;
	bool sees_calls =
		report->info->format_version || correlator_totals(report->correlator)->calls;

	select_parts(report, profile, cpu_waits == CPU_WAITS_APART ? work_in_call : time_in_call,
		     NULL, parts);
	select_parts(report, profile, user_code, sees_calls ? USER_CODE : RUNNING, parts);
	select_parts(report, profile,
		     cpu_waits == CPU_WAITS_APART ? wait_for_cpu : other_wait_for_cpu,
		     "waiting for a CPU", parts);
	select_parts(report, profile, blocked_outside,
		     sees_calls ? "blocked outside any call" : "blocked", parts);
}

/* Kernel frames outside a call are those of a page fault or an interrupt. */
static struct group_key by_running_code(struct report *report, const struct part *part)
{
	const struct stack *stack = part->row->key.stack;

	if (!stack->count)
		return (struct group_key){ "not sampled" };
	if (stack->kernel_count && part->activity == USER_CODE)
		return (struct group_key){ "faults and interrupts" };
	return (struct group_key){ by_function(report, part).label };
}

static struct group_key by_wait_channel(struct report *report, const struct part *part)
{
	const char *channel = stack_wait_channel(part->row->key.stack);
	bool is_blocked = part->weight == part->row->tally.ns[STATE_BLOCKED_OUTSIDE];

	return (struct group_key){ channel && is_blocked ? channel : "" };
}

static void print_activity(struct report *report, FILE *out, const struct column *columns,
			   const struct group *group, uint64_t busy_ns)
{
	const char *activity = group->heaviest.activity;
	bool is_running = activity == USER_CODE || activity == RUNNING;
	const struct tally *tally = activity ? &(struct tally){} : &group->tally;
	uint64_t blocked_ns = tally->ns[STATE_BLOCKED_IN_CALL];
	uint64_t p99_ns = group->waiting_ns ? 0 : latency_percentile(&tally->latency, 99);
	uint64_t no_cpu_ns = 0;

	vec_for_each(part, &group->parts)
		no_cpu_ns += activity ? 0 : cpu_wait_in_call_ns(part->row);

	size_t used = PRINT_CELLS(
		out, columns, format_duration(group->weight).text,
		format_share(group->weight, busy_ns).text, some_count(tally->calls).text,
		some_duration(p99_ns).text,
		some_share(blocked_ns - min_u64(blocked_ns, group->waiting_ns), group->weight).text,
		some_share(no_cpu_ns, group->weight).text, group->key.label);
	scoped(groups) struct groups on = group_parts(report, &group->parts,
						      is_running ? by_running_code
						      : activity ? by_wait_channel
								 : by_target);

	end_row_with(report, out, used, last_column_start(columns), &on, group->weight,
		     activity ? "functions" : "files");
	if (report->top || group->weight >= busy_ns / 25)
		print_paths(report, out, group, rows_shown(report, SIZE_MAX, 3),
			    report->top ? 0 : busy_ns / 25, format_duration,
			    is_running ? "(no sample covers this time)" : NULL);
}

void print_time(struct report *report, FILE *out)
{
	static const struct column columns[] = {
		{ "time", 7 },	 { "share", 5 },  { "calls", 9 }, { "p99", 7 }, { "blocked", 7 },
		{ "no CPU", 6 }, { "what", -10 }, { "on" },	  {},
	};
	scoped(vec) struct parts parts = {};
	uint64_t busy_ns = 0;

	select_activities(report, CPU_WAITS_IN_CALLS, &parts);
	vec_for_each(part, &parts)
		busy_ns += part->weight;
	if (!busy_ns)
		return;

	scoped(groups) struct groups activities = group_parts(report, &parts, by_activity);
	size_t most = rows_shown(report, activities.sorted.count, 7);
	uint64_t rest_ns = busy_ns;

	fputs("\nWhere the time went\n", out);
	print_titles(out, columns);
	for (size_t i = 0; i < most; i++) {
		const struct group *group = activities.sorted.items[i];

		if (!report->top && group->weight < busy_ns / 100)
			break;
		print_activity(report, out, columns, group, busy_ns);
		rest_ns -= group->weight;
	}
	if (rest_ns)
		PRINT_ROW(out, columns, format_duration(rest_ns).text,
			  format_share(rest_ns, busy_ns).text, "", "", "", "", "the rest");
}

void print_waiting(struct report *report, FILE *out)
{
	static const struct column columns[] = { { "", 7 }, { "", 0 }, {} };
	scoped(groups) struct groups waits = group_rows(report, wait_for_work, by_activity);
	size_t most = rows_shown(report, waits.sorted.count, 3);

	if (most)
		fputs("\nWaiting for work or for other processes, not counted above\n", out);
	for (size_t i = 0; i < most; i++) {
		const struct group *group = waits.sorted.items[i];
		scoped(groups) struct groups on = group_parts(report, &group->parts, by_target);
		size_t used = PRINT_CELLS(out, columns, format_duration(group->weight).text,
					  group->key.label);

		end_row_with(report, out, used, 0, &on, group->weight, "files");
		print_paths(report, out, group, rows_shown(report, SIZE_MAX, 2),
			    report->top ? 0 : group->weight / 10, format_duration, NULL);
	}
	print_rows_left(out, waits.sorted.count, most);
}

static bool is_long(const struct report *report, const struct open_call *call)
{
	const struct stream_totals *totals = correlator_totals(report->correlator);

	return call->began_before ||
	       call->duration_ns >= max_u64(STUCK_NS, (totals->end_ns - totals->start_ns) / 10);
}

/* Idle threads are of interest only if another is stuck, or if none ran to the end. */
static bool seems_stuck(const struct report *report)
{
	uint32_t idle = 0;

	vec_for_each(call, &report->open_calls) {
		if (is_long(report, call) && !call->is_idle)
			return true;
		idle += is_long(report, call);
	}
	return idle && idle == correlator_totals(report->correlator)->threads;
}

/* Threads that wait at one place for one thing. */
struct crowd {
	const struct open_call *first;
	size_t others;
};

static void print_crowd(struct report *report, FILE *out, const struct column *columns,
			const struct crowd *crowd)
{
	const struct open_call *call = crowd->first;
	const char *channel = stack_wait_channel(call->blocked_at);
	const char *thread = report_label(report, "%u %s", call->tid, call->comm);
	struct path_style style = { .indent = DETAIL_INDENT + 2, .lines = 2 };
	const char *path = stack_path(report, call->stack, &style);

	if (crowd->others)
		thread = report_label(report, "%s and %zu more", thread, crowd->others);
	PRINT_ROW(out, columns,
		  report_label(report, "%s%s", call->began_before ? ">" : "",
			       format_duration(call->duration_ns).text),
		  thread, syscall_name(call->syscall).text, short_target(report, call->target),
		  channel ? report_label(report, "(in %s)", channel) : "");
	if (*path)
		fprintf(out, "%*s%s\n", (int)style.indent, "", path);
}

void print_open_calls(struct report *report, FILE *out)
{
	static const struct column columns[] = {
		{ "for", 8 }, { "thread", -24 }, { "syscall", -10 }, { "on" }, { "" }, {},
	};
	scoped(intern) struct intern crowds = { .value_size = sizeof(struct crowd) };

	if (!seems_stuck(report))
		return;
	for (int is_idle = 0; is_idle <= 1; is_idle++) {
		vec_for_each(call, &report->open_calls) {
			struct group_key key = { call->target, call->stack, call->syscall.number };

			if (call->is_idle != is_idle || !is_long(report, call))
				continue;

			struct crowd *crowd = intern(&crowds, &key, sizeof(key), NULL);

			if (!crowd)
				report->ran_out_of_memory = true;
			else if (crowd->first)
				crowd->others++;
			else
				crowd->first = call;
		}
	}

	size_t most = rows_shown(report, crowds.values.count, 8);

	fputs("\nCalls that never returned\n", out);
	print_titles(out, columns);
	for (size_t i = 0; i < most; i++)
		print_crowd(report, out, columns, crowds.values.items[i]);
	print_rows_left(out, crowds.values.count, most);
}

static struct group_key by_failure(struct report *report, const struct part *part)
{
	return (struct group_key){ by_activity(report, part).label, NULL, part->row->key.error };
}

/* A search tries many names in a few folders, and those say more than any one name. */
static struct group_key by_folder(struct report *report, const struct part *part)
{
	const char *target = part->row->key.target;
	const char *slash = strrchr(target, '/');

	if (!slash)
		return (struct group_key){ target };
	return (struct group_key){ report_label(report, "%.*s/*", (int)(slash - target), target) };
}

/* Folders with one name in them go by that name. */
static void print_failed_targets(struct report *report, FILE *out, const struct group *failure,
				 size_t most)
{
	scoped(groups) struct groups folders = group_parts(report, &failure->parts, by_folder);
	scoped(groups) struct groups all = group_parts(report, &failure->parts, by_target);
	const struct groups *shown = all.sorted.count <= most ? &all : &folders;

	for (size_t i = 0; i < shown->sorted.count && i < most; i++) {
		const struct group *group = shown->sorted.items[i];
		scoped(groups) struct groups names = group_parts(report, &group->parts, by_target);
		const char *target = group->heaviest.row->key.target;

		if (!*target)
			continue;
		if (names.sorted.count > 1)
			target = report_label(report, "%s and %s more there",
					      short_target(report, target),
					      format_count(names.sorted.count - 1).text);
		else
			target = short_target(report, target);
		fprintf(out, "%*s  on ", DETAIL_INDENT,
			group->weight == failure->weight ? "" : format_count(group->weight).text);
		text_print(out, target, NULL);
		fputc('\n', out);
	}
	if (shown->sorted.count > most)
		fprintf(out, "%*s  and in %s more place%s\n", DETAIL_INDENT, "",
			format_count(shown->sorted.count - most).text,
			plural(shown->sorted.count - most));
}

void print_failures(struct report *report, FILE *out)
{
	static const struct column columns[] = {
		{ "calls", 7 }, { "time", 7 }, { "errno", -12 }, { "syscall" }, {},
	};
	scoped(groups) struct groups failures = group_rows(report, failed_row, by_failure);
	bool is_asked_for = report->filter && report->filter->failed_only;
	size_t most = rows_shown(report, failures.sorted.count, is_asked_for ? 20 : 3);

	if (!most)
		return;
	fputs("\nFailed calls\n", out);
	print_titles(out, columns);
	for (size_t i = 0; i < most; i++) {
		const struct group *group = failures.sorted.items[i];
		size_t details = rows_shown(report, SIZE_MAX, is_asked_for ? 10 : i ? 1 : 3);
		int error = group->key.number;

		PRINT_ROW(out, columns, format_count(group->weight).text,
			  some_duration(error ? group->tally.latency.total_ns : 0).text,
			  error ? errno_name(error).text : "", group->key.label);
		print_failed_targets(report, out, group, details);
		print_paths(report, out, group, details, report->top ? 0 : group->weight / 10,
			    format_count, NULL);
	}
	print_rows_left(out, failures.sorted.count, most);
}

static bool counted_call(const struct profile_row *row, uint64_t *weight)
{
	return (*weight = row->tally.calls) && row->key.is_in_call && row->key.stack->count;
}

void print_frequent_stacks(struct report *report, FILE *out)
{
	static const struct column columns[] = { { "calls", 9 }, { "time", 7 }, { "syscall" }, {} };
	scoped(groups) struct groups stacks = group_rows(report, counted_call, by_stack);
	size_t most = rows_shown(report, stacks.sorted.count, 5);

	while (!report->top && most > 1 &&
	       stacks.sorted.items[most - 1]->weight < stacks.sorted.items[0]->weight / 100)
		most--;

	if (!most)
		return;
	fputs("\nStacks that made the most calls\n", out);
	print_titles(out, columns);
	for (size_t i = 0; i < most; i++) {
		const struct group *group = stacks.sorted.items[i];
		scoped(groups) struct groups on = group_parts(report, &group->parts, by_target);
		size_t used = PRINT_CELLS(out, columns, format_count(group->weight).text,
					  some_duration(group->tally.latency.total_ns).text,
					  group->key.label);

		end_row_with(report, out, used, 0, &on, group->weight, "files");
		fprintf(out, "%*s  %s\n", DETAIL_INDENT, "",
			path_of(report, &group->heaviest.row->key, false));
	}
}

static void print_sampled_event(struct report *report, FILE *out, const struct sampled_event *event)
{
	static const struct column columns[] = {
		{ "share", 7 }, { "samples", 9 }, { "in", -22 }, { "function" }, {},
	};
	scoped(vec) struct parts parts = {};
	uint64_t periods = 0;
	uint64_t samples = 0;

	select_parts(report, &event->profile, sampled_row, NULL, &parts);
	vec_for_each(part, &parts) {
		periods += part->weight;
		samples += part->row->tally.samples;
	}

	scoped(groups) struct groups functions = group_parts(report, &parts, by_function);
	size_t most = rows_shown(report, functions.sorted.count, 15);

	fprintf(out, "\n%s sample%s of ", format_count(samples).text, plural(samples));
	text_print(out, intern_key(event), NULL);
	fputc('\n', out);
	print_titles(out, columns);
	for (size_t i = 0; i < most; i++) {
		const struct group *group = functions.sorted.items[i];
		const struct module *module = group->key.object;

		PRINT_ROW(out, columns, format_share(group->weight, periods).text,
			  format_count(group->tally.samples).text,
			  module ? basename(module->id.path) : "",
			  *group->key.label ? short_target(report, group->key.label)
					    : "(no address)");
		if (group->weight >= periods / 25 && group->heaviest.row->key.stack->count > 1)
			print_paths(report, out, group, 1, 0, NULL, NULL);
	}
	print_rows_left(out, functions.sorted.count, most);
}

void print_sampled_events(struct report *report, FILE *out)
{
	intern_for_each(struct sampled_event, event, &report->sampled_events)
		print_sampled_event(report, out, event);
}
