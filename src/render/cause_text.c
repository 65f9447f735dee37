#include "render/cause_text.h"

#include "analysis/frames.h"
#include "analysis/operations.h"
#include "analysis/runtime_waits.h"
#include "base/units.h"

/* In the formats, %s is the file, peer, lock or process, and "#" the syscall. */
static const struct wording {
	const char *with; /* something that it was on */
	const char *without;
	const char *several; /* what a number of them is called */
	const char *unit;    /* what it counts */
} wordings[CAUSE_KINDS] = {
	[CAUSE_CODE] = { "running %s", "running", "processes" },
	[CAUSE_CALL] = { "# on %s", "# in the kernel", "descriptors", "call" },
	[CAUSE_FILE] = { "# on %s", "#", "files", "call" },
	[CAUSE_PEER] = { "replies from %s", "replies from a peer", "peers", "round trip" },
	[CAUSE_CONNECT] = { "connecting to %s", "connecting", "peers", "attempt" },
	[CAUSE_DNS] = { "replies from the name server %s", "replies from a name server",
			"addresses", "lookup" },
	[CAUSE_CLIENT] = { "slow clients of %s", "slow clients", "addresses", "call" },
	[CAUSE_LOCK] = { "waiting for %s", "waiting for a lock", "locks", "wait" },
	[CAUSE_DEADLOCK] = { "deadlock on %s", "deadlock", "locks" },
	[CAUSE_SLEEP] = { "sleeping in %s", "sleeping", "processes", "call" },
	[CAUSE_TIMER] = { "waiting for a timer in %s", "waiting for a timer", "processes", "wait" },
	[CAUSE_THREAD] = { "waiting for the process %s", "waiting for another thread", "programs",
			   "wait" },
	[CAUSE_PARKED] = { "", "waiting on a channel or for another goroutine" },
	[CAUSE_CHILD] = { "waiting for %s to end", "waiting for a child or a thread to end",
			  "children", "wait" },
	[CAUSE_PIPE] = { "waiting for the other end of %s", "waiting for a pipe", "pipes", "call" },
	[CAUSE_INPUT] = { "waiting for input on %s", "waiting for input or an event", "descriptors",
			  "wait" },
	[CAUSE_NO_CPU] = { "", "waiting for a CPU, while others had them all" },
	[CAUSE_THROTTLED] = { "", "throttled: the cgroup had used up its CPU quota" },
	[CAUSE_FAULT] = { "major page faults on %s", "major page faults", "files" },
	[CAUSE_LOST] = { "", "unknown: events were lost" },
	[CAUSE_BLOCKED] = { "", "blocked outside any call: stopped, or in a page fault" },
};

static const char *syscall_of(struct report *report, const struct profile_row *row)
{
	return row->key.is_in_call ? report_syscall_label(report, row->key.syscall) : "";
}

const char *lock_title(struct report *report, const struct lock *lock)
{
	size_t length = strlen(lock->kind);

	if (!strncmp(lock->name, lock->kind, length) &&
	    (!lock->name[length] || lock->name[length] == ' '))
		return lock->name;
	return report_label(report, "%s %s", lock->kind, lock->name);
}

const char *cause_title_of(struct report *report, const struct profile_row *row,
			   enum cause_kind kind, const char *on)
{
	const struct wording *wording = &wordings[kind];
	/* An epoll instance says nothing of what it watches. */
	bool has_on = *on && *wording->with && !strstr(on, "[eventpoll]");
	const char *format = has_on ? wording->with : wording->without;
	const char *syscall = *format == '#' ? syscall_of(report, row) : "";
	const char *slot = strstr(format += *format == '#', "%s");
	const struct lock *lock = kind == CAUSE_LOCK || kind == CAUSE_DEADLOCK
					  ? locks_find(&report->waits.locks, on)
					  : NULL;

	if (!slot)
		return report_label(report, "%s%s", syscall, format);
	on = lock ? lock_title(report, lock) : on;
	return report_label(report, "%s%.*s%s%s", syscall, (int)(slot - format), format, on,
			    slot + 2);
}

static const char *minor_subjects(struct report *report, const struct group *cause)
{
	const char *several = wordings[cause->heaviest.kind].several ?: "";

	vec_for_each(part, &cause->parts)
		if (is_on_uncounted_files(part))
			return report_label(report, "very many %s", several);

	scoped(groups) struct groups subjects = group_parts(report, &cause->parts, by_cause_on);

	return subjects.sorted.count > 1
		       ? report_label(report, "%s %s", format_count(subjects.sorted.count).text,
				      several)
		       : cause->heaviest.on;
}

const char *cause_title(struct report *report, const struct group *cause)
{
	const struct part *part = &cause->heaviest;

	return cause_title_of(report, part->row, part->kind,
			      part->is_minor ? minor_subjects(report, cause) : part->on);
}

static const char *add(struct report *report, const char *list, const char *item)
{
	return *list && *item ? report_label(report, "%s, %s", list, item) : *list ? list : item;
}

static const char *counted(struct report *report, uint64_t count, const char *unit)
{
	return report_label(report, "%s %s%s", format_count(count).text, unit,
			    count == 1 ? "" : "s");
}

static const char *describe_functions(struct report *report, const struct group *cause)
{
	scoped(groups) struct groups functions =
		group_parts(report, &cause->parts, by_running_function);
	const char *text = "";

	for (size_t i = 0; i < functions.sorted.count && i < 3; i++) {
		const struct group *function = functions.sorted.items[i];

		if (*function->key.label && function->weight >= cause->weight / 10)
			text = add(report, text,
				   report_label(report, "%.0f%% in %.60s",
						100.0 * (double)function->weight /
							(double)cause->weight,
						function_without_import_path(function->key.label)));
	}
	return *text || functions.sorted.count < 3
		       ? text
		       : report_label(report, "spread over %s",
				      counted(report, functions.sorted.count, "function"));
}

static struct tally all_requests(struct report *report)
{
	struct tally all = {};

	intern_for_each(struct profile_row, row, &report->profile.purposes.connections.requests)
		report->ran_out_of_memory |= !tally_merge(&all, &row->tally);
	return all;
}

static const char *add_median(struct report *report, const char *list, const struct tally *tally)
{
	return add(report, list,
		   report_label(report, "median %s",
				format_duration(latency_percentile(&tally->latency, 50)).text));
}

static const char *add_bytes(struct report *report, const char *list, const struct tally *tally)
{
	if (tally->bytes_read)
		list = add(report, list,
			   report_label(report, "%s read", format_size(tally->bytes_read).text));
	if (tally->bytes_written)
		list = add(
			report, list,
			report_label(report, "%s written", format_size(tally->bytes_written).text));
	return list;
}

/* The calls that submit and collect operations say nothing of their number, size or latency. */
static const char *describe_operations(struct report *report, const struct group *cause)
{
	struct tally all = cause_operations(report, cause);
	const char *text =
		all.calls ? add_bytes(report,
				      add_median(report, counted(report, all.calls, "operation"),
						 &all),
				      &all)
			  : NULL;

	latency_deinit(&all.latency);
	return text;
}

/* Then the cause is the code that they ran, and not a neighbour. */
static const char *describe_queue(const struct profile *profile)
{
	return profile->queued_ns[true] > 2 * profile->queued_ns[false]
		       ? "mostly behind the recorded threads themselves"
		       : "";
}

const char *cause_details(struct report *report, const struct causes *causes,
			  const struct group *cause)
{
	enum cause_kind kind = cause->heaviest.kind;
	const struct profile_row *row = cause->heaviest.row;
	const struct tally *tally = &cause->tally;
	bool is_exchange = kind == CAUSE_PEER || kind == CAUSE_CONNECT || kind == CAUSE_DNS;
	uint64_t count = wordings[kind].unit ? cause_count(cause) : 0;
	const char *text = count ? counted(report, count, wordings[kind].unit) : "";
	const char *operations =
		cause_kind_goes_by_syscall(kind) ? describe_operations(report, cause) : NULL;
	uint64_t requests = 0;

	if (kind == CAUSE_CODE)
		return describe_functions(report, cause);
	if (kind == CAUSE_NO_CPU)
		return describe_queue(&report->profile);
	if (operations)
		return operations;
	if (row->may_lack_time)
		return "at least, as too many requests were open to watch them all";
	if (wordings[kind].unit && *wordings[kind].with != '#' && !is_exchange &&
	    row->key.is_in_call)
		text = report_label(report, "%s%sin %s", text, *text ? " " : "",
				    syscall_of(report, row));
	if (kind == CAUSE_THREAD && *wait_place_of(row->key.stack).what)
		text = report_label(report, "%s (%s)", text, wait_place_of(row->key.stack).what);
	if (causes->basis == BASIS_REQUESTS && row->key.reason.is_for_requests)
		intern_for_each(struct profile_row, served,
				&report->profile.purposes.connections.requests)
			requests += served->tally.calls;
	if (requests && count >= requests + requests / 2)
		text = add(report, text,
			   report_label(report, "%s a request",
					format_count((count + requests / 2) / requests).text));
	if (count > 1 && (is_exchange || tally->calls == count))
		text = add_median(report, text, tally);
	if (kind == CAUSE_FILE && tally->calls == count)
		text = add_bytes(report, text, tally);
	if (is_exchange && tally->unfinished)
		text = add(report, text,
			   report_label(report, "%s without a reply",
					format_count(tally->unfinished).text));
	if (kind == CAUSE_CONNECT && tally->errors)
		text = add(report, text,
			   report_label(report, "%s failed", format_count(tally->errors).text));
	return text;
}

static const char *describe_requests(struct report *report)
{
	const struct intern *rows = &report->profile.purposes.connections.requests;
	const struct profile_row *first = rows->values.items[0];
	struct tally all = all_requests(report);
	const char *text = report_label(
		report, "%s on %s, median %s, slowest %s", counted(report, all.calls, "request"),
		rows->values.count == 1 ? first->key.target
					: report_label(report, "%zu addresses", rows->values.count),
		format_duration(latency_percentile(&all.latency, 50)).text,
		format_duration(all.latency.max_ns).text);

	latency_deinit(&all.latency);
	return all.unfinished ? report_label(report, "%s, %s unanswered", text,
					     format_count(all.unfinished).text)
			      : text;
}

const char *causes_heading(struct report *report, const struct causes *causes)
{
	if (causes->is_quiet)
		return report_label(
			report, "%s: %sall the work took %s",
			causes->is_idle ? "Idle" : "No cause is known",
			report->profile.purposes.sees_every_call ? "no request came, and " : "",
			format_duration(causes->work_ns).text);
	if (causes->basis == BASIS_REQUESTS)
		return report_label(report, "What requests waited for: %s",
				    describe_requests(report));
	return causes->basis == BASIS_PATH ? "What the command's end waited for"
					   : "What the threads' time went to, without idle waits";
}
