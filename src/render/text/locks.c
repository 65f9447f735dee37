/* Locks and deadlocks: `--by lock`, and what the first screen leads with if threads are stuck. */
#include "analysis/conversation_groups.h"
#include "base/numbers.h"
#include "base/text.h"
#include "render/cause_text.h"
#include "render/text/row_details.h"
#include "render/text/sections.h"
#include "render/text/stack_text.h"

#define DEFAULT_LOCKS 10
#define PARTIES_SHOWN 3
#define DEADLOCKS_SHOWN 2
#define LINKS_SHOWN 4

static void print_users_stack(struct report *report, FILE *out, const struct stack *stack,
			      int indent)
{
	const struct path_style style = { .indent = indent };

	if (stack && stack->count)
		fprintf(out, "%*s%s\n", indent, "", stack_path(report, stack, &style));
}

static void print_parties(struct report *report, FILE *out, const lock_parties *parties,
			  const char *role)
{
	size_t shown = min_u64(parties->count, report->top == SIZE_MAX ? SIZE_MAX : PARTIES_SHOWN);

	for (size_t i = 0; i < shown; i++) {
		const struct lock_party *party = parties->items[i];

		fprintf(out, "%11s  %s ", format_duration(party->ns).text, role);
		text_print(out, report_thread_label(report, party->user.thread), NULL);
		fputs(party->has_other_threads ? " and others\n" : "\n", out);
		print_users_stack(report, out, party->user.stack, 15);
	}
}

static void print_lock(struct report *report, FILE *out, const struct lock *lock)
{
	fprintf(out, "\n%s  ", format_duration(lock->wait_ns).text);
	text_print(out, lock_title(report, lock), NULL);
	if (!report->info->is_sampled)
		fprintf(out, ": %s wait%s by %s thread%s, longest %s",
			format_count(lock->waits).text, plural(lock->waits),
			format_count(lock->thread_count).text, plural(lock->thread_count),
			format_duration(lock->longest_ns).text);
	fputc('\n', out);
	print_parties(report, out, &lock->waiters, "waited in");
	print_parties(report, out, &lock->holders, "held by");
	if (lock->outside_ns)
		fprintf(out, "%11s  held by a process outside the recording\n",
			format_duration(lock->outside_ns).text);
	if (lock->unreleased_ns * 10 > lock->wait_ns)
		fprintf(out, "%11s  with no release seen, so the holder is unknown\n",
			format_duration(lock->unreleased_ns).text);
}

static void print_goroutine_lock(struct report *report, FILE *out, const struct group *lock)
{
	fprintf(out, "\n%s  ", format_duration(lock->weight).text);
	text_print(out, lock->key.label, NULL);
	fputs(": goroutines waited, and its holder is unknown\n", out);
	print_paths(report, out, lock, PARTIES_SHOWN, 0, format_duration, NULL);
}

void print_locks(struct report *report, FILE *out)
{
	const struct locks *locks = &report->waits.locks;
	size_t shown = rows_shown(report, locks->sorted.count, DEFAULT_LOCKS);
	scoped(groups) struct groups parked = group_goroutine_locks(report);
	size_t parked_shown = rows_shown(report, parked.sorted.count, DEFAULT_LOCKS);

	print_deadlocks(report, out);
	if (!report->info->has_switches)
		fputs("\nThis recording has no off-CPU time, so it shows no waits for locks.\n",
		      out);
	else if (!shown && !parked_shown)
		fputs("\nNo thread waited for a lock.\n", out);
	for (size_t i = 0; i < parked_shown; i++)
		print_goroutine_lock(report, out, parked.sorted.items[i]);
	print_rows_left(out, parked.sorted.count, parked_shown);
	for (size_t i = 0; i < shown; i++)
		print_lock(report, out, locks->sorted.items[i]);
	print_rows_left(out, locks->sorted.count, shown);
}

/* What a thread of a cycle has that the one before it wants. */
static const char *describe_holding(struct report *report, const struct deadlock *deadlock,
				    size_t index)
{
	size_t count = deadlock->links.count;
	const struct lock *held = deadlock->links.items[(index + count - 1) % count].lock;

	if (deadlock->proof != DEADLOCK_CYCLE || !held)
		return "";
	return report_label(report, " holds %s and", lock_title(report, held));
}

static void print_link(struct report *report, FILE *out, const struct deadlock *deadlock,
		       size_t index)
{
	const struct deadlock_link *link = &deadlock->links.items[index];
	const struct traced_thread *holder = link->holder.thread;
	const char *awaited = link->lock ? lock_title(report, link->lock) : "the end";

	if (holder == link->waiter.thread)
		awaited = "it again";
	else if (holder)
		awaited = report_label(
			report, "%s%s %s %u", awaited, link->lock ? ", held by" : " of",
			holder->process == link->waiter.thread->process ? "thread" : "process",
			holder->tid);
	fputs("  ", out);
	text_print(out,
		   report_label(report, "%s%s waits for %s",
				report_thread_label(report, link->waiter.thread),
				describe_holding(report, deadlock, index), awaited),
		   NULL);
	fputc('\n', out);
	print_users_stack(report, out, link->waiter.stack, 6);
}

static void print_deadlock(struct report *report, FILE *out, const struct deadlock *deadlock)
{
	struct quantity time = format_duration(deadlock->ns);
	size_t count = deadlock->links.count;
	size_t shown = report->view == VIEW_LOCK ? count : min_u64(count, LINKS_SHOWN);

	if (deadlock->proof == DEADLOCK_SUSPECTED)
		fprintf(out,
			"\nDeadlock, probably: %zu threads waited %s for locks that were never "
			"released\n(locks of this kind do not say who holds them)\n",
			count, time.text);
	else if (deadlock->proof == DEADLOCK_ABANDONED)
		fprintf(out, "\nDeadlock for %s: a thread ended while it held a lock\n", time.text);
	else if (count == 1)
		fprintf(out, "\nDeadlock for %s: a thread waits for itself\n", time.text);
	else
		fprintf(out, "\nDeadlock for %s: %zu threads wait for each other\n", time.text,
			count);
	for (size_t i = 0; i < shown; i++)
		print_link(report, out, deadlock, i);
	if (shown < count)
		fprintf(out, "  and %zu more; --by lock shows them\n", count - shown);
}

void print_deadlocks(struct report *report, FILE *out)
{
	const deadlock_list *list = &report->waits.deadlocks;
	size_t shown =
		report->view == VIEW_LOCK ? list->count : min_u64(list->count, DEADLOCKS_SHOWN);

	for (size_t i = 0; i < shown; i++)
		print_deadlock(report, out, &list->items[i]);
	if (shown < list->count)
		fprintf(out, "and %zu more; --by lock shows them\n", list->count - shown);
}
