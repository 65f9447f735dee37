/* The tables of `report --by`. */
#include <sys/wait.h>

#include "analysis/activities.h"
#include "analysis/operations.h"
#include "base/numbers.h"
#include "base/text.h"
#include "render/text/sections.h"
#include "render/text/stack_text.h"
#include "syscalls/syscalls.h"

#define MAX_TREE_DEPTH 16
#define MAX_COMMAND_BYTES 100

static struct groups group_syscalls(struct report *report)
{
	return group_rows(report, call_row, by_activity);
}

static void print_syscall(struct report *report, FILE *out, const struct column *columns,
			  const struct group *group)
{
	const struct tally *tally = &group->tally;

	PRINT_ROW(out, columns, group->key.label, some_count(tally->calls).text,
		  some_count(tally->errors).text, some_duration(tally->latency.total_ns).text,
		  some_duration(latency_percentile(&tally->latency, 50)).text,
		  some_duration(latency_percentile(&tally->latency, 99)).text,
		  some_duration(tally->latency.max_ns).text,
		  some_size(tally->bytes_read + tally->bytes_written).text,
		  some_share(tally->samples, correlator_totals(report->correlator)->samples).text);
}

const struct group_table syscall_table = {
	{ { "syscall", -18 },
	  { "calls", 10 },
	  { "errors", 7 },
	  { "total", 7 },
	  { "median", 7, MINOR },
	  { "p99", 7 },
	  { "longest", 7 },
	  { "bytes", 9, MINOR },
	  { "samples", 7, MINOR } },
	group_syscalls,
	print_syscall,
};

void print_syscalls(struct report *report, FILE *out)
{
	scoped(groups) struct groups syscalls = group_syscalls(report);
	size_t most = rows_shown(report, syscalls.sorted.count, SIZE_MAX);
	uint64_t samples = correlator_totals(report->correlator)->samples;
	uint64_t samples_inside = 0;

	if (!most) {
		fputs(report->view == VIEW_SYSCALL ? "\nNo syscalls to show.\n" : "", out);
		return;
	}
	vec_for_each(group, &syscalls.sorted)
		samples_inside += (*group)->tally.samples;
	fputs("\nSyscalls", out);
	if (samples)
		fprintf(out, ", which hold %s of the %s sample%s",
			format_share(samples_inside, samples).text, format_count(samples).text,
			plural(samples));
	fputc('\n', out);
	print_titles(out, syscall_table.columns);
	for (size_t i = 0; i < most; i++)
		print_syscall(report, out, syscall_table.columns, syscalls.sorted.items[i]);
	print_rows_left(out, syscalls.sorted.count, most);
}

void print_functions(struct report *report, FILE *out)
{
	static const struct column columns[] = {
		{ "calls", 10 }, { "total", 7 },   { "self", 7 },  { "median", 7 },
		{ "p99", 7 },	 { "longest", 7 }, { "function" }, {},
	};
	scoped(groups) struct groups functions = group_rows(report, function_row, by_function);
	size_t most = rows_shown(report, functions.sorted.count, 25);

	if (!most)
		return;
	fputs("\nInstrumented functions\n", out);
	print_titles(out, columns);
	for (size_t i = 0; i < most; i++) {
		const struct tally *tally = &functions.sorted.items[i]->tally;

		PRINT_ROW(out, columns, format_count(tally->calls).text,
			  format_duration(tally->latency.total_ns).text,
			  some_duration(tally->ns[STATE_USER]).text,
			  format_duration(latency_percentile(&tally->latency, 50)).text,
			  format_duration(latency_percentile(&tally->latency, 99)).text,
			  format_duration(tally->latency.max_ns).text,
			  functions.sorted.items[i]->key.label);
	}
	print_rows_left(out, functions.sorted.count, most);
}

/* "fsync 90%, write 9%": the heaviest labels of a group's parts. */
static const char *describe(struct report *report, const struct group *group,
			    part_classifier *classify, size_t most)
{
	scoped(groups) struct groups labels = group_parts(report, &group->parts, classify);
	const char *text = "";

	for (size_t i = 0; i < labels.sorted.count && i < most; i++) {
		const struct group *label = labels.sorted.items[i];

		if (!*label->key.label || (i && label->weight <= group->weight / 20))
			continue;
		text = report_label(report, "%s%s%s", text, *text ? ", " : "", label->key.label);
		if (label->weight != group->weight)
			text = report_label(report, "%s %s", text,
					    format_share(label->weight, group->weight).text);
	}
	return text;
}

static struct group_key by_name(struct report *report, const struct part *part)
{
	return (struct group_key){ part->row->key.comm };
}

static void print_stack_group(struct report *report, FILE *out, const struct group *group,
			      uint64_t whole, bool is_time)
{
	const struct tally *tally = &group->tally;
	const char *on = group->heaviest.activity ? "" : describe(report, group, by_target, 2);
	const char *names = describe(report, group, by_name, 2);

	fprintf(out, "\n%s  %s  ",
		is_time ? format_duration(group->weight).text : format_count(tally->samples).text,
		format_share(group->weight, whole).text);
	text_print(out, group->key.label, NULL);
	if (!group->heaviest.activity && tally->calls)
		fprintf(out, "  %s call%s", format_count(tally->calls).text, plural(tally->calls));
	if (!group->heaviest.activity && tally->errors)
		fprintf(out, ", %s failed", format_count(tally->errors).text);
	text_print(out,
		   report_label(report, "%s%s%s%s", *names ? "  in " : "", names,
				*on ? "  on " : "", on),
		   NULL);
	fputc('\n', out);
	stack_print(out, group->key.object, 4);
}

void print_stack_list(struct report *report, FILE *out, const struct parts *parts, bool is_time)
{
	scoped(groups) struct groups stacks = group_parts(report, parts, by_stack);
	size_t most = rows_shown(report, stacks.sorted.count, 20);
	uint64_t whole = 0;

	vec_for_each(part, parts)
		whole += part->weight;
	for (size_t i = 0; i < most; i++)
		print_stack_group(report, out, stacks.sorted.items[i], whole, is_time);
	print_rows_left(out, stacks.sorted.count, most);
}

void print_stacks(struct report *report, FILE *out)
{
	scoped(vec) struct parts parts = {};

	if (!report->info->has_switches && !correlator_totals(report->correlator)->calls &&
	    report->sampled_events.values.count) {
		intern_for_each(struct sampled_event, event, &report->sampled_events) {
			parts.count = 0;
			select_parts(report, &event->profile, sampled_row,
				     report_label(report, "samples of %s",
						  (const char *)intern_key(event)),
				     &parts);
			print_stack_list(report, out, &parts, false);
		}
		return;
	}
	select_activities(report, CPU_WAITS_IN_CALLS, &parts);
	print_stack_list(report, out, &parts, true);
	print_waiting(report, out);
}

static void print_file(struct report *report, FILE *out, const struct column *columns,
		       const struct group *file)
{
	PRINT_ROW(out, columns, format_duration(file->weight).text,
		  some_count(file->tally.calls).text, some_count(file->tally.errors).text,
		  some_size(file->tally.bytes_read).text, some_size(file->tally.bytes_written).text,
		  describe(report, file, by_activity, 1), file->key.label);
}

const struct group_table file_table = {
	{ { "time", 7 },
	  { "calls", 9 },
	  { "errors", 6 },
	  { "read", 8, MINOR },
	  { "written", 8, MINOR },
	  { "mostly", -16, MINOR },
	  { "file" } },
	group_files,
	print_file,
};

void print_files(struct report *report, FILE *out)
{
	scoped(groups) struct groups files = group_files(report);
	size_t most = rows_shown(report, files.sorted.count, 40);

	fputs(most ? "\n" : "\nNo call in this recording names a file.\n", out);
	if (most)
		print_titles(out, file_table.columns);
	for (size_t i = 0; i < most; i++)
		print_file(report, out, file_table.columns, files.sorted.items[i]);
	print_rows_left(out, files.sorted.count, most);
}

/* The columns that threads, processes and containers share. */
#define SPLIT_COLUMNS                                                        \
	{ "own time", 8 }, { "user", 5 }, { "kernel", 6 }, { "blocked", 7 }, \
		{ "no CPU", 6, MINOR }, { "waiting", 7, MINOR },             \
	{                                                                    \
		"calls", 9, MINOR                                            \
	}

static void print_split(FILE *out, const struct column *columns, const struct group *group,
			const char *id, const char *name)
{
	const uint64_t *ns = group->tally.ns;
	uint64_t blocked_ns = tally_weight(&group->tally, WEIGHT_BLOCKED);

	PRINT_ROW(out, columns, format_duration(group->weight).text,
		  some_share(ns[STATE_USER], group->weight).text,
		  some_share(ns[STATE_KERNEL], group->weight).text,
		  some_share(less_or_zero(blocked_ns, group->waiting_ns), group->weight).text,
		  some_share(ns[STATE_RUNNABLE], group->weight).text,
		  some_duration(group->waiting_ns).text, some_count(group->tally.calls).text, id,
		  name);
}

static void print_split_titles(FILE *out, const struct column *columns)
{
	fputs("\nOwn time leaves out the waiting for work or for other processes.\n", out);
	print_titles(out, columns);
}

/* The syscall that took most of a group's own time, if it took much. */
static const char *with_main_syscall(struct report *report, const char *name,
				     const struct group *group)
{
	scoped(groups) struct groups activities = group_parts(report, &group->parts, by_activity);

	vec_for_each(activity, &activities.sorted)
		if (*(*activity)->key.label && (*activity)->weight > group->weight / 3)
			return report_label(report, "%s  (%s %s)", name, (*activity)->key.label,
					    format_share((*activity)->weight, group->weight).text);
	return name;
}

static struct groups group_threads(struct report *report)
{
	return group_rows(report, busy_row, by_thread);
}

static void print_thread(struct report *report, FILE *out, const struct column *columns,
			 const struct group *group)
{
	const struct traced_thread *thread = group->key.object;

	print_split(out, columns, group, report_label(report, "%d", (int)thread->tid),
		    with_main_syscall(report, thread->comm, group));
}

const struct group_table thread_table = {
	{ SPLIT_COLUMNS, { "tid", 7 }, { "name" } },
	group_threads,
	print_thread,
};

void print_threads(struct report *report, FILE *out)
{
	scoped(groups) struct groups threads = group_threads(report);
	size_t most = rows_shown(report, threads.sorted.count, 40);

	print_split_titles(out, thread_table.columns);
	for (size_t i = 0; i < most; i++)
		print_thread(report, out, thread_table.columns, threads.sorted.items[i]);
	print_rows_left(out, threads.sorted.count, most);
}

void print_containers(struct report *report, FILE *out)
{
	static const struct column columns[] = { SPLIT_COLUMNS, { "container" }, {} };
	scoped(groups) struct groups containers = group_rows(report, busy_row, by_container);
	size_t most = rows_shown(report, containers.sorted.count, SIZE_MAX);

	print_split_titles(out, columns);
	for (size_t i = 0; i < most; i++) {
		const struct group *group = containers.sorted.items[i];
		const char *name = *group->key.label ? group->key.label : "(no container)";

		print_split(out, columns, group, with_main_syscall(report, name, group), NULL);
	}
	print_rows_left(out, containers.sorted.count, most);
}

/* A process in the tree. Links are indexes plus one. */
struct node {
	const struct group *group;
	uint32_t first_child;
	uint32_t next_sibling;
	uint32_t depth;
	bool is_shown;
};

static const char *describe_process(struct report *report, const struct traced_process *process,
				    const struct node *node)
{
	const char *command = report_command_line(report, process);
	int bytes = whole_prefix(command, report->top == SIZE_MAX ? SIZE_MAX : MAX_COMMAND_BYTES);
	const char *text =
		report_label(report, "%*s%.*s%s", 2 * (int)min_u64(node->depth, MAX_TREE_DEPTH), "",
			     bytes, command, command[bytes] ? "…" : "");
	const char *outer =
		process->parent_index == NO_PARENT
			? NULL
			: correlator_process(report->correlator, process->parent_index)->container;
	int status = process->has_status ? process->wait_status : 0;

	if (*process->container && process->container != outer)
		text = report_label(report, "%s  in %s", text, process->container);
	if (WIFSIGNALED(status))
		return report_label(report, "%s  (killed by %s)", text,
				    signal_name(WTERMSIG(status)).text);
	return status ? report_label(report, "%s  (exit %d)", text, WEXITSTATUS(status)) : text;
}

/* Links the processes that are shown, and their ancestors. Returns the first root. */
static uint32_t link_tree(const struct report *report, struct node *nodes, uint32_t count)
{
	uint32_t first_root = 0;

	for (uint32_t i = count; i--;) {
		uint32_t parent = correlator_process(report->correlator, i)->parent_index;
		uint32_t *first = parent == NO_PARENT ? &first_root : &nodes[parent].first_child;

		if (!nodes[i].is_shown)
			continue;
		if (parent != NO_PARENT)
			nodes[parent].is_shown = true;
		nodes[i].next_sibling = *first;
		*first = i + 1;
	}
	return first_root;
}

/* The node after one in the order of printing, or 0. */
static uint32_t next_node(const struct report *report, const struct node *nodes, uint32_t index)
{
	if (nodes[index].first_child)
		return nodes[index].first_child;
	while (index != NO_PARENT && !nodes[index].next_sibling)
		index = correlator_process(report->correlator, index)->parent_index;
	return index == NO_PARENT ? 0 : nodes[index].next_sibling;
}

void print_processes(struct report *report, FILE *out)
{
	static const struct column columns[] = { SPLIT_COLUMNS, { "pid", 7 }, { "command" }, {} };
	static const struct group nothing;
	scoped(groups) struct groups processes = group_rows(report, busy_row, by_process);
	uint32_t count = correlator_totals(report->correlator)->processes;
	scoped(free) struct node *nodes = calloc(count + 1, sizeof(*nodes));
	size_t most = rows_shown(report, processes.sorted.count, 200);
	size_t shown = 0;

	if (!nodes) {
		report->ran_out_of_memory = true;
		return;
	}
	for (size_t i = 0; i < processes.sorted.count; i++) {
		const struct traced_process *process = processes.sorted.items[i]->key.object;

		nodes[process->index] =
			(struct node){ processes.sorted.items[i], .is_shown = i < most };
	}
	print_split_titles(out, columns);
	for (uint32_t at = link_tree(report, nodes, count); at;
	     at = next_node(report, nodes, at - 1)) {
		const struct traced_process *process =
			correlator_process(report->correlator, at - 1);
		struct node *node = &nodes[at - 1];

		if (process->parent_index != NO_PARENT)
			node->depth = nodes[process->parent_index].depth + 1;
		print_split(out, columns, node->group ? node->group : &nothing,
			    report_label(report, "%d", (int)process->pid),
			    describe_process(report, process, node));
		shown += node->group != NULL;
	}
	print_rows_left(out, processes.sorted.count, shown);
}
