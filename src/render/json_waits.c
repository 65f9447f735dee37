#include "render/json_waits.h"

#include <inttypes.h>

#include "analysis/path_parts.h"

/* Adds `pid`, `tid`, `comm` and `command` (see report_process_label()), as json_with() does. */
static json_t *json_with_thread(struct report *report, json_t *object,
				const struct traced_thread *thread)
{
	object = json_with_count(object, "pid", thread->process->pid);
	object = json_with_count(object, "tid", thread->tid);
	object = json_with(object, "comm", json_text(thread->comm));
	return json_with(object, "command",
			 json_text(report_process_label(report, thread->process)));
}

static json_t *describe_user(struct report *report, struct lock_user user)
{
	if (!user.thread)
		return json_null();
	return json_with_stack(json_with_thread(report, json_object(), user.thread),
			       user.stack ?: correlator_stacks(report->correlator)->empty);
}

/* A sampled recording has only some of the short waits. */
static json_t *with_waits(struct report *report, json_t *object, uint64_t count)
{
	return json_with(object, "count",
			 report->info->is_sampled ? json_null() : json_integer(json_count(count)));
}

static json_t *describe_parties(struct report *report, const lock_parties *parties)
{
	json_t *rows = json_array();

	vec_for_each(party, parties) {
		json_t *row = describe_user(report, (*party)->user);

		row = json_with_count(row, "time_ns", (*party)->ns);
		rows = json_with_item(rows, with_waits(report, row, (*party)->count));
	}
	return rows;
}

static json_t *describe_lock(struct report *report, const struct lock *lock)
{
	json_t *row = json_with(json_object(), "name", json_text(lock->name));

	row = json_with(row, "kind", json_text(lock->kind));
	row = json_with(row, "pid", lock->process ? json_integer(lock->process->pid) : json_null());
	row = json_with(row, "address",
			lock->address ? json_sprintf("0x%" PRIx64, lock->address) : json_null());
	row = json_with_count(row, "time_ns", lock->wait_ns);
	row = with_waits(report, row, lock->waits);
	row = json_with_count(row, "max_ns", lock->longest_ns);
	row = json_with_count(row, "threads", lock->thread_count);
	row = json_with_count(row, "held_outside_ns", lock->outside_ns);
	row = json_with(row, "waiters", describe_parties(report, &lock->waiters));
	return json_with(row, "holders", describe_parties(report, &lock->holders));
}

static json_t *describe_deadlock(struct report *report, const struct deadlock *deadlock)
{
	static const char *const proofs[] = { [DEADLOCK_CYCLE] = "cycle",
					      [DEADLOCK_ABANDONED] = "abandoned",
					      [DEADLOCK_SUSPECTED] = "suspected" };
	json_t *row = json_with(json_object(), "kind", json_text(proofs[deadlock->proof]));
	json_t *threads = json_array();

	vec_for_each(link, &deadlock->links) {
		json_t *thread = describe_user(report, link->waiter);

		thread = json_with(thread, "lock",
				   link->lock ? json_text(link->lock->name) : json_null());
		thread = json_with_count(thread, "time_ns", link->ns);
		threads = json_with_item(
			threads, json_with(thread, "by", describe_user(report, link->holder)));
	}
	return json_with(json_with_count(row, "time_ns", deadlock->ns), "threads", threads);
}

static json_t *describe_part(struct report *report, const struct path_parts *path,
			     const struct path_part *part)
{
	static const char *const states[] = {
		[PATH_RUNNING] = "running", [PATH_RUNNABLE] = "runnable", [PATH_BLOCKED] = "blocked"
	};
	json_t *row = json_with_thread(report, json_object(), part->thread);

	row = json_with(row, "state", json_text(states[part->state]));
	row = json_with(row, "woken_by",
			part->state == PATH_BLOCKED ? json_text(waker_name(part->waker))
						    : json_null());
	row = json_with(row, "polls_for",
			part->polls_for ? json_with_thread(report, json_object(), part->polls_for)
					: json_null());
	row = json_with_count(row, "first_ns", part->first_ns - path->from_ns);
	row = json_with_count(row, "time_ns", part->ns);
	return json_with_stack(json_with_count(row, "count", part->count), part->stack);
}

static int compare_parts(const void *left, const void *right)
{
	const struct path_part *a = *(const struct path_part *const *)left;
	const struct path_part *b = *(const struct path_part *const *)right;

	return compare_u64(a->first_ns, b->first_ns);
}

void json_write_waits(struct report *report, struct json_writer *writer)
{
	scoped(path_parts) struct path_parts path = {};
	scoped(vec) VEC(const void *) parts = {};

	json_write_array(writer, "locks");
	vec_for_each(lock, &report->waits.locks.sorted)
		json_write_item(writer, describe_lock(report, *lock));
	json_write_array(writer, "deadlocks");
	vec_for_each(deadlock, &report->waits.deadlocks)
		json_write_item(writer, describe_deadlock(report, deadlock));
	report->ran_out_of_memory |=
		!path_parts_find(&report->waits, &path) ||
		!vec_append(&parts, path.parts.values.items, path.parts.values.count);
	vec_sort(&parts, compare_parts);
	json_write_array(writer, "critical_path");
	vec_for_each(part, &parts)
		json_write_item(writer, describe_part(report, &path, *part));
}
