#include "record/waiting.h"

#include "base/clock.h"

/* For programs that were running when the wait ended. */
#define GRACE_NS NS_PER_S

void waiting_init(struct waiting *waiting, struct programs *programs, struct scope *scope)
{
	*waiting = (struct waiting){ .programs = programs,
				     .scope = scope,
				     .unsure_until_ns = scope->is_waiting ? UINT64_MAX : 0 };
}

void waiting_deinit(struct waiting *waiting)
{
	map_deinit(&waiting->verdicts, NULL);
	map_deinit(&waiting->strangers, NULL);
}

static bool is_foreign(struct waiting *waiting, uint64_t cgroup_id)
{
	static char ours, foreign;
	struct scope *scope = waiting->scope;
	char *verdict = map_get(&waiting->verdicts, cgroup_id);
	bool was_waiting = scope->is_waiting;

	if (!was_waiting && cgroup_id == scope->cgroup_id)
		return false;
	if (verdict)
		return verdict == &foreign;
	verdict = scope_consider_cgroup(scope, cgroup_id) ? &ours : &foreign;
	map_put(&waiting->verdicts, cgroup_id, verdict);
	if (was_waiting && verdict == &ours) {
		programs_accept_cgroup(waiting->programs, scope->cgroup_id);
		waiting->unsure_until_ns = monotonic_ns() + GRACE_NS;
	} else if (was_waiting) {
		programs_reject_cgroup(waiting->programs, cgroup_id);
	}
	return verdict == &foreign;
}

int waiting_judge(struct waiting *waiting, const struct event *first, uint64_t cgroup_id,
		  struct cb_error *err)
{
	waiting_forget(waiting, first->pid);
	if (first->time_ns < waiting->unsure_until_ns && is_foreign(waiting, cgroup_id) &&
	    !map_put(&waiting->strangers, first->pid, waiting))
		return error_no_memory(err);
	return 0;
}

static int sift(void *context, const struct event *event, struct cb_error *err)
{
	const struct waiting *waiting = context;
	bool is_strangers_loss =
		waiting->scope->is_waiting && event->kind == EVENT_LOST &&
		(event->lost.kind == LOST_STACKS || event->lost.kind == LOST_BINARIES);

	if (is_strangers_loss || waiting_is_stranger(waiting, event->pid))
		return 0;
	return sink_write(&waiting->next, event, err);
}

struct sink waiting_sink(struct waiting *waiting, const struct sink *next)
{
	waiting->next = *next;
	return waiting->unsure_until_ns ? (struct sink){ sift, waiting } : *next;
}
