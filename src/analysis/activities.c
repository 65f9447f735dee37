#include "analysis/activities.h"

#include "syscalls/syscalls.h"

static bool work_in_call(const struct profile_row *row, uint64_t *weight)
{
	busy_row(row, weight);
	*weight -= row->tally.ns[STATE_RUNNABLE];
	return row->key.is_in_call;
}

/* The wait for a CPU once work has come is not part of the call that waited for it. */
uint64_t cpu_wait_in_call_ns(const struct profile_row *row)
{
	return row->key.is_in_call && row->purpose != PURPOSE_IDLE ? row->tally.ns[STATE_RUNNABLE]
								   : 0;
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

static bool in_gap(const struct profile_row *row, uint64_t *weight)
{
	return (*weight = row->tally.ns[STATE_UNKNOWN]);
}

const char USER_CODE[] = "user code";
const char RUNNING[] = "running";

/* Samples and switches also tell of the calls that a recording's filter dropped. */
static void mark_unrecorded(struct report *report, struct parts *parts)
{
	vec_for_each(part, parts)
		if (part->weight && !part->row->tally.calls)
			part->activity = report_label(report, "%s (filtered out)",
						      syscall_name(part->row->key.syscall).text);
}

void select_activities(struct report *report, enum cpu_waits cpu_waits, struct parts *parts)
{
	const struct profile *profile = &report->profile;
	bool sees_calls =
		report->info->format_version || correlator_totals(report->correlator)->calls;

	select_parts(report, profile, cpu_waits == CPU_WAITS_APART ? work_in_call : time_in_call,
		     NULL, parts);
	if (*report->info->filter)
		mark_unrecorded(report, parts);
	select_parts(report, profile, user_code, sees_calls ? USER_CODE : RUNNING, parts);
	select_parts(report, profile,
		     cpu_waits == CPU_WAITS_APART ? wait_for_cpu : other_wait_for_cpu,
		     "waiting for a CPU", parts);
	select_parts(report, profile, in_gap, "unknown: events were lost", parts);
	select_parts(report, profile, blocked_outside,
		     sees_calls ? "blocked outside any call" : "blocked", parts);
}
