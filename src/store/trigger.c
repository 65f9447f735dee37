#include "store/trigger.h"

#include <strings.h>
#include <sys/wait.h>

#include "base/scoped.h"
#include "base/units.h"
#include "syscalls/syscalls.h"

#define MAX_ERRNO 4095
#define MAX_SIGNAL 64

/* A name in any letter case, with or without its prefix, or a number. */
static int parse_named(const char *text, struct syscall_name (*name_of)(int), const char *prefix,
		       int max, const char *what, int *number, struct cb_error *err)
{
	uint64_t count;

	for (*number = 1; *number <= max; ++*number) {
		struct syscall_name name = name_of(*number);

		if (!strcasecmp(text, name.text) || (!strncmp(name.text, prefix, strlen(prefix)) &&
						     !strcasecmp(text, name.text + strlen(prefix))))
			return 0;
	}
	if (parse_count(text, 1, max, &count, err) < 0)
		return error_set(err, -EINVAL, "there is no %s named \"%s\"", what, text);
	*number = (int)count;
	return 0;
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
		return value ? parse_named(value, errno_name, "E", MAX_ERRNO, "errno",
					   &trigger->number, err)
			     : 0;
	}
	if (!strcasecmp(word, "killed") && !trigger->calls.by_name) {
		trigger->kind = TRIGGER_KILLED;
		return value ? parse_named(value, signal_name, "SIG", MAX_SIGNAL, "signal",
					   &trigger->number, err)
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

static bool matches_exit(const struct trigger *trigger, const struct event *event,
			 const struct enter_event *call, struct trigger_reason *reason)
{
	const struct exit_event *exit = &event->exit;

	if (!syscall_filter_keeps_name(&trigger->calls, exit->syscall))
		return false;
	if (trigger->kind == TRIGGER_SLOW && call &&
	    exit->end_ns >= call->start_ns + trigger->slower_than_ns) {
		snprintf(reason->text, sizeof(reason->text), "%s took %s in thread %u",
			 syscall_name(exit->syscall).text,
			 format_duration(exit->end_ns - call->start_ns).text, event->tid);
		return true;
	}
	if (trigger->kind != TRIGGER_ERRNO ||
	    syscall_outcome(exit->syscall, exit->ret) != OUTCOME_ERROR ||
	    (trigger->number && exit->ret != -trigger->number))
		return false;
	snprintf(reason->text, sizeof(reason->text), "%s failed with %s in thread %u",
		 syscall_name(exit->syscall).text, errno_name((int)-exit->ret).text, event->tid);
	return true;
}

static bool matches_status(const struct trigger *trigger, const struct event *event,
			   struct trigger_reason *reason)
{
	int status = event->status.wait_status;

	if (trigger->kind != TRIGGER_KILLED || !WIFSIGNALED(status) ||
	    (trigger->number && WTERMSIG(status) != trigger->number))
		return false;
	snprintf(reason->text, sizeof(reason->text), "process %u was killed by %s", event->pid,
		 signal_name(WTERMSIG(status)).text);
	return true;
}

bool triggers_match(const struct triggers *triggers, const struct event *event,
		    const struct enter_event *call, struct trigger_reason *reason)
{
	for (size_t i = 0; i < triggers->count; i++) {
		const struct trigger *trigger = &triggers->items[i];

		if ((event->kind == EVENT_EXIT && matches_exit(trigger, event, call, reason)) ||
		    (event->kind == EVENT_STATUS && matches_status(trigger, event, reason)))
			return true;
	}
	return false;
}
