#include "store/trigger.h"

#include <stdarg.h>
#include <strings.h>
#include <sys/wait.h>

#include "base/scoped.h"
#include "base/text.h"
#include "base/units.h"
#include "syscalls/syscalls.h"

/* A slow call gets this much longer to return, so that the file usually has all of it. */
#define RETURN_GRACE_NS (250 * NS_PER_MS)
#define MAX_LISTED_REASONS 4

static int parse_named(const char *text, int (*number_of)(const char *), const char *what,
		       int *number, struct cb_error *err)
{
	*number = number_of(text);
	return *number ? 0 : error_set(err, -EINVAL, "there is no %s named \"%s\"", what, text);
}

static int parse_condition(char *word, struct trigger *trigger, struct cb_error *err)
{
	char *value = word;

	strsep(&value, "=");
	if (value && !strcasecmp(word, "slower-than")) {
		trigger->kind = TRIGGER_SLOW;
		return parse_duration(value, &trigger->slower_than_ns, err);
	}
	if (!strcasecmp(word, "failed") || (value && !strcasecmp(word, "errno"))) {
		trigger->kind = TRIGGER_ERRNO;
		return value ? parse_named(value, errno_number, "errno", &trigger->number, err) : 0;
	}
	if (!strcasecmp(word, "killed") && !trigger->calls.by_name) {
		trigger->kind = TRIGGER_KILLED;
		return value ? parse_named(value, signal_number, "signal", &trigger->number, err)
			     : 0;
	}
	return error_set(err, -EINVAL,
			 "give [CALLS:]slower-than=TIME, [CALLS:]errno=NAME, [CALLS:]failed or "
			 "killed[=SIGNAL]");
}

int triggers_add(struct triggers *triggers, const char *text, struct cb_error *err)
{
	scoped(free) char *copy = strdup(text);
	struct trigger trigger = {};

	if (!copy)
		return error_no_memory(err);
	if (triggers->count == MAX_TRIGGERS)
		return error_set(err, -E2BIG, "there can be at most %d triggers", MAX_TRIGGERS);

	char *colon = strrchr(copy, ':');

	if (colon) {
		*colon = '\0';
		TRY(syscall_filter_add(&trigger.calls, copy, err));
	}
	TRY(parse_condition(colon ? colon + 1 : copy, &trigger, err));
	triggers->items[triggers->count++] = trigger;
	return 0;
}

int triggers_check(const struct triggers *triggers, const struct stream_info *info,
		   struct cb_error *err)
{
	/* Short waits that were sampled can add up to this much. */
	uint64_t shortest_ns = info->is_sampled ? 5 * NS_PER_S / max_u64(info->sample_hz, 1) : 0;

	for (size_t i = 0; i < triggers->count; i++) {
		const struct trigger *trigger = &triggers->items[i];

		if (info->is_summary && trigger->kind != TRIGGER_KILLED)
			return error_set(err, -EINVAL,
					 "--summary has no single calls for --trigger to test");
		if (info->is_sampled && trigger->kind == TRIGGER_ERRNO)
			return error_set(err, -EINVAL,
					 "--sampled has no results for --trigger to test");
		if (trigger->kind == TRIGGER_SLOW && trigger->slower_than_ns < shortest_ns)
			return error_set(err, -EINVAL,
					 "--sampled cannot tell waits under %s apart: give "
					 "slower-than more, or raise -F",
					 format_duration(shortest_ns).text);
	}
	return 0;
}

void reasons_add(struct reasons *reasons, const char *format, ...)
{
	char *end = reasons->text + reasons->listed_bytes;
	char reason[sizeof(reasons->text) / (MAX_LISTED_REASONS + 1)];
	va_list args;

	if (++reasons->count > MAX_LISTED_REASONS) {
		sprintf(end, "; and %s more",
			format_count(reasons->count - MAX_LISTED_REASONS).text);
		return;
	}
	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);
	reasons->listed_bytes += sprintf(end, "%s%s", reasons->count > 1 ? "; " : "", reason);
}

/* For a trigger that matches. False if it is resting. */
static bool fires(struct trigger_watch *watch, const struct trigger *trigger, uint64_t time_ns)
{
	const struct triggers *triggers = watch->triggers;
	uint64_t *until_ns = &watch->rests_until_ns[trigger - triggers->items];

	if (time_ns < *until_ns) {
		watch->ignored++;
		return false;
	}
	if (trigger->kind != TRIGGER_KILLED || triggers->deaths_rest_too)
		*until_ns = time_ns + min_u64(triggers->interval_ns, UINT64_MAX - time_ns);
	return true;
}

static bool is_overdue(const struct trigger *trigger, const struct enter_event *call,
		       uint64_t time_ns)
{
	return less_or_zero(time_ns, call->start_ns + RETURN_GRACE_NS) > trigger->slower_than_ns;
}

static void watch_duration(struct trigger_watch *watch, const struct trigger *trigger,
			   const struct event *event)
{
	const struct event *entry = event->exit.entry;
	uint64_t ns = entry ? less_or_zero(event->exit.end_ns, entry->enter.start_ns) : 0;

	if (!entry || ns < trigger->slower_than_ns ||
	    !syscall_filter_keeps_name(&trigger->calls, event->exit.syscall))
		return;
	if (fires(watch, trigger, event->time_ns))
		reasons_add(&watch->reasons, "%s took %s in thread %u",
			    syscall_name(event->exit.syscall).text, format_duration(ns).text,
			    event->tid);
	else if (entry->time_ns <= watch->open_calls_seen_ns &&
		 is_overdue(trigger, &entry->enter, watch->open_calls_seen_ns))
		watch->ignored--; /* it has matched before, while it was open */
}

/* A sampled stream has no exits. A wait comes when it is over, or has gone on for a while. */
static void watch_sampled_wait(struct trigger_watch *watch, const struct trigger *trigger,
			       const struct event *event)
{
	const struct switch_out_event *wait = &event->switch_out;

	if (wait->waited_ns >= trigger->slower_than_ns && wait->call.state == LINK_INSIDE &&
	    syscall_filter_keeps_name(&trigger->calls, wait->call.syscall) &&
	    fires(watch, trigger, event->time_ns))
		reasons_add(&watch->reasons, "%s had waited %s in thread %u",
			    syscall_name(wait->call.syscall).text,
			    format_duration(wait->waited_ns).text, event->tid);
}

static void watch_result(struct trigger_watch *watch, const struct trigger *trigger,
			 const struct event *event)
{
	const struct exit_event *exit = &event->exit;

	if ((trigger->number ? exit->ret == -trigger->number : exit->ret < 0) &&
	    syscall_outcome(exit->syscall, exit->ret) == OUTCOME_ERROR &&
	    syscall_filter_keeps_name(&trigger->calls, exit->syscall) &&
	    fires(watch, trigger, event->time_ns))
		reasons_add(&watch->reasons, "%s failed with %s in thread %u",
			    syscall_name(exit->syscall).text, errno_name((int)-exit->ret).text,
			    event->tid);
}

static bool watch_status(struct trigger_watch *watch, const struct trigger *trigger,
			 const struct event *event)
{
	int status = event->status.wait_status;

	if (!WIFSIGNALED(status) || (trigger->number && WTERMSIG(status) != trigger->number) ||
	    !fires(watch, trigger, event->time_ns))
		return false;
	watch->reasons.deaths++;
	reasons_add(&watch->reasons, "process %u was killed by %s", event->pid,
		    signal_name(WTERMSIG(status)).text);
	return true;
}

void trigger_watch_event(struct trigger_watch *watch, const struct event *event)
{
	for (size_t i = 0; i < watch->triggers->count; i++) {
		const struct trigger *trigger = &watch->triggers->items[i];

		if (event->kind == EVENT_EXIT && trigger->kind == TRIGGER_SLOW)
			watch_duration(watch, trigger, event);
		else if (event->kind == EVENT_SWITCH_OUT && trigger->kind == TRIGGER_SLOW)
			watch_sampled_wait(watch, trigger, event);
		else if (event->kind == EVENT_EXIT && trigger->kind == TRIGGER_ERRNO)
			watch_result(watch, trigger, event);
		else if (event->kind == EVENT_STATUS && trigger->kind == TRIGGER_KILLED &&
			 watch_status(watch, trigger, event))
			return;
	}
}

/* An open call matches once: at the first tick that finds it overdue. */
static void watch_open_call(struct trigger_watch *watch, const struct trigger *trigger,
			    const struct thread *thread, uint64_t time_ns)
{
	const struct event *entry = thread->public.has_exited ? NULL : resolver_open_call(thread);

	/* Such a wait has matched as it came. */
	if (entry && entry->enter.flags & ENTER_SAMPLED &&
	    entry->time_ns - entry->enter.start_ns >= trigger->slower_than_ns)
		return;
	if (entry && is_overdue(trigger, &entry->enter, time_ns) &&
	    (entry->time_ns > watch->open_calls_seen_ns ||
	     !is_overdue(trigger, &entry->enter, watch->open_calls_seen_ns)) &&
	    syscall_filter_keeps_name(&trigger->calls, entry->enter.syscall) &&
	    fires(watch, trigger, time_ns))
		reasons_add(&watch->reasons, "%s took %s in thread %u and had not returned",
			    syscall_name(entry->enter.syscall).text,
			    format_duration(time_ns - entry->enter.start_ns).text,
			    thread->public.tid);
}

void trigger_watch_open_calls(struct trigger_watch *watch, const struct resolver *resolver,
			      uint64_t time_ns)
{
	for (size_t i = 0; i < watch->triggers->count; i++) {
		if (watch->triggers->items[i].kind != TRIGGER_SLOW)
			continue;
		map_for_each(slot, &resolver_processes(resolver)->by_tid)
			watch_open_call(watch, &watch->triggers->items[i], slot->value, time_ns);
	}
	watch->open_calls_seen_ns = time_ns;
}
