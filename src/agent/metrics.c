#include "agent/metrics.h"

#include <inttypes.h>

#include "analysis/causes.h"
#include "analysis/container_names.h"
#include "base/clock.h"
#include "base/own_memory.h"
#include "base/text.h"
#include "render/losses.h"
#include "syscalls/syscalls.h"

enum {
	METRIC_WALL,
	METRIC_CAUSES,
	/* Only a summary has the rest. */
	METRIC_CALLS,
	METRIC_ERRORS,
	METRIC_DURATIONS,
	METRICS
};

/* From 4 µs to 1 s. The kernel's buckets end at powers of two, so these counts are exact. */
static const uint64_t bounds_ns[] = {
	1 << 12, 1 << 15, 1 << 18, 1 << 21, 1 << 24, 1 << 27, 1 << 30,
};

static const struct metric all_metrics[METRICS] = {
	[METRIC_WALL] = { "callboard_wall_seconds_total",
			  "Time of threads, by the syscall that they were in and their state.",
			  true },
	[METRIC_CAUSES] = { "callboard_cause_seconds_total",
			    "Time of threads that was not idle, by what it went to.", true },
	[METRIC_CALLS] = { "callboard_syscalls_total", "Syscalls that have ended." },
	[METRIC_ERRORS] = { "callboard_syscall_errors_total", "Syscalls that returned an error." },
	[METRIC_DURATIONS] = { "callboard_syscall_duration_seconds", "How long syscalls took.",
			       true, bounds_ns, ARRAY_SIZE(bounds_ns) },
};

/* A report that is being added. */
struct addition {
	struct counters *table;
	struct report *report;
	struct intern names;  /* see container_names_list() */
	struct intern labels; /* a label of the report, by the address of a container's name */
};

static void cleanup_addition(struct addition *addition)
{
	intern_deinit(&addition->names);
	intern_deinit(&addition->labels);
}

/* Prometheus reads few escapes, so the backslashes of ours are escaped in turn. */
static const char *label_value(struct report *report, const char *text)
{
	scoped(free) char *shown = text_escape(text, NULL);
	scoped(free) char *quoted = shown ? text_escape(shown, "\"") : NULL;

	report->ran_out_of_memory |= !quoted;
	return quoted ? report_intern(report, quoted) : "";
}

/* Empty labels are written too, or a scraper would fill in those of the agent's own pod. */
static const char *labels_of(struct addition *addition, const char *container)
{
	struct report *report = addition->report;
	const char **labels = intern(&addition->labels, &container, sizeof(container), NULL);

	report->ran_out_of_memory |= !labels;
	if (labels && !*labels) {
		struct container_names names = container_names_find(&addition->names, container);

		*labels = report_label(report, "namespace=\"%s\",pod=\"%s\",container=\"%s\"",
				       label_value(report, names.namespace),
				       label_value(report, names.pod),
				       label_value(report, names.container));
	}
	return labels ? *labels : "";
}

static void add_states(struct addition *addition, const struct group *group)
{
	struct report *report = addition->report;
	const uint64_t *ns = group->tally.ns;
	uint64_t waits_ns = tally_weight(&group->tally, WEIGHT_BLOCKED) + ns[STATE_IN_CALL];
	const struct {
		const char *name;
		uint64_t ns;
	} states[] = {
		{ "user", ns[STATE_USER] },
		{ "kernel", ns[STATE_KERNEL] },
		{ report->info->has_switches ? "blocked" : "in_call",
		  waits_ns - group->waiting_ns },
		{ "idle", group->waiting_ns },
		{ "no_cpu", ns[STATE_RUNNABLE] },
		{ "unknown", ns[STATE_UNKNOWN] },
	};

	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		if (states[i].ns)
			counters_add(addition->table, labels_of(addition, group->key.label),
				     METRIC_WALL,
				     report_label(report, "syscall=\"%s\",state=\"%s\"",
						  (const char *)group->key.object, states[i].name),
				     &states[i].ns);
}

static void add_calls(struct addition *addition, const struct group *group)
{
	const struct tally *tally = &group->tally;
	const struct latency *latency = &tally->latency;
	const char *container = labels_of(addition, group->key.label);
	const char *labels =
		report_label(addition->report, "syscall=\"%s\"", (const char *)group->key.object);
	uint64_t histogram[ARRAY_SIZE(bounds_ns) + 2] = { [ARRAY_SIZE(bounds_ns) + 1] =
								  latency->total_ns };

	for (unsigned i = 0, bucket = 0; i < latency->bucket_count; i++) {
		while (bucket < ARRAY_SIZE(bounds_ns) &&
		       latency_bucket_ns(latency->first_bucket + i) >= bounds_ns[bucket])
			bucket++;
		histogram[bucket] += latency->buckets[i];
	}
	counters_add(addition->table, container, METRIC_CALLS, labels,
		     &(uint64_t){ tally->calls - tally->unfinished });
	counters_add(addition->table, container, METRIC_ERRORS, labels, &tally->errors);
	counters_add(addition->table, container, METRIC_DURATIONS, labels, histogram);
}

static struct group_key by_container_and_syscall(struct report *report, const struct part *part)
{
	return (struct group_key){ by_container(report, part).label,
				   by_activity(report, part).label };
}

static void add_syscalls(struct addition *addition)
{
	scoped(groups) struct groups groups =
		group_rows(addition->report, any_row, by_container_and_syscall);

	vec_for_each(group, &groups.sorted) {
		add_states(addition, *group);
		if (addition->table->metric_count == METRICS && (*group)->tally.calls)
			add_calls(addition, *group);
	}
}

static struct group_key by_container_and_cause(struct report *report, const struct part *part)
{
	struct group_key key = by_container_and_syscall(report, part);

	if (!cause_kind_goes_by_syscall(part->kind))
		key.object = report_intern(report, "");
	key.number = part->kind;
	return key;
}

static void add_causes(struct addition *addition, const struct groups *causes, const char *purpose)
{
	struct report *report = addition->report;

	vec_for_each(cause, &causes->sorted) {
		scoped(vec) struct parts sums =
			heaviest_parts(report, &(*cause)->parts, by_container_and_cause, SIZE_MAX);

		vec_for_each(sum, &sums) {
			struct group_key key = by_container_and_cause(report, sum);

			counters_add(addition->table, labels_of(addition, key.label), METRIC_CAUSES,
				     report_label(report,
						  "cause=\"%s\",syscall=\"%s\",purpose=\"%s\"",
						  cause_kind_name(sum->kind),
						  (const char *)key.object, purpose),
				     &sum->weight);
		}
	}
}

static void add_totals(struct metrics *metrics, const struct report *report)
{
	struct stack_counts stacks = report_stack_counts(report);

	for (int kind = 0; kind < LOSS_KINDS; kind++)
		metrics->lost[kind] += correlator_totals(report->correlator)->lost[kind];
	metrics->complete_stacks +=
		stacks.of_calls[STACK_COMPLETE] + stacks.of_samples[STACK_COMPLETE];
	metrics->incomplete_stacks +=
		stacks.of_calls[STACK_INCOMPLETE] + stacks.of_samples[STACK_INCOMPLETE];
}

int metrics_add(struct metrics *metrics, struct report *report, const struct causes *causes,
		uint64_t length_ns, struct cb_error *err)
{
	struct counters *table = &metrics->table;
	scoped(addition) struct addition addition = { table, report, container_names_list(report),
						      .labels.value_size = sizeof(const char *) };

	table->time_ns = metrics->recorded_ns += length_ns;
	add_causes(&addition, &causes->ranks[RANK_LEADING], "work");
	add_causes(&addition, &causes->ranks[RANK_UNKNOWN], "unknown");
	add_syscalls(&addition);
	add_totals(metrics, report);
	intern_for_each(struct container_names, names, &addition.names)
		counters_keep(table, labels_of(&addition, intern_key(names)));
	counters_forget(table, metrics->forget_after_ns);
	return table->is_out_of_memory || report->ran_out_of_memory ? error_no_memory(err) : 0;
}

static void print_count(FILE *out, const char *name, const char *type, const char *help,
			uint64_t count)
{
	counters_print_heading(out, name, type, help);
	fprintf(out, "%s %" PRIu64 "\n", name, count);
}

static void print_time(FILE *out, const char *name, const char *type, const char *help, uint64_t ns)
{
	counters_print_heading(out, name, type, help);
	fprintf(out, "%s ", name);
	counters_print_seconds(out, ns);
	fputc('\n', out);
}

static void print_losses(const struct metrics *metrics, FILE *out)
{
	counters_print_heading(out, "callboard_lost_events_total", "counter",
			       "Events that the agent did not get.");
	for (int kind = 0; kind < LOSS_KINDS; kind++)
		fprintf(out, "callboard_lost_events_total{kind=\"%s\"} %" PRIu64 "\n",
			loss_name(kind), metrics->lost[kind]);
	counters_print_heading(
		out, "callboard_stacks_total", "counter",
		"Stacks of calls and samples, by whether they reach the thread's start.");
	fprintf(out, "callboard_stacks_total{state=\"complete\"} %" PRIu64 "\n",
		metrics->complete_stacks);
	fprintf(out, "callboard_stacks_total{state=\"incomplete\"} %" PRIu64 "\n",
		metrics->incomplete_stacks);
}

void metrics_print(const struct metrics *metrics, FILE *out)
{
	const struct counters *table = &metrics->table;

	counters_print(table, out);
	print_losses(metrics, out);
	print_time(out, "callboard_recorded_seconds_total", "counter",
		   "The length of time that the other counters cover.", metrics->recorded_ns);
	print_count(out, "callboard_series", "gauge", "Series that have a container label.",
		    table->count);
	print_count(out, "callboard_series_limit", "gauge", "The most of those that there can be.",
		    table->limit);
	print_count(out, "callboard_series_overflows_total", "counter",
		    "Additions that went to the container (other), for lack of room.",
		    table->overflows);
	print_time(out, "process_cpu_seconds_total", "counter",
		   "CPU time of the recording process, without that of its BPF programs.",
		   clock_ns(CLOCK_PROCESS_CPUTIME_ID));
	print_count(out, "process_resident_memory_bytes", "gauge",
		    "Memory of the recording process.", own_memory().resident_bytes);
	print_time(out, "process_start_time_seconds", "gauge",
		   "When the agent started, since 1970.", metrics->start_time_ns);
}

void metrics_init(struct metrics *metrics, bool has_counts, size_t max_series,
		  uint64_t forget_after_ns)
{
	*metrics = (struct metrics){
		.table = { all_metrics, has_counts ? METRICS : METRIC_CALLS, max_series },
		.forget_after_ns = forget_after_ns,
		.start_time_ns = clock_ns(CLOCK_REALTIME),
	};
}

void metrics_deinit(struct metrics *metrics)
{
	counters_deinit(&metrics->table);
}
