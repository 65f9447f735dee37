/* Joins a signal's arrival to its sending. */
#include "base/hash.h"
#include "model/tracks.h"

static struct sent_signal *slot_of(struct correlator *c, uint32_t sender_tid, uint32_t receiver_pid,
				   int32_t number)
{
	uint64_t hash = hash_add(hash_add(sender_tid, receiver_pid), (uint32_t)number);

	return &c->sent_signals[hash % SENT_SIGNALS];
}

int signals_take(struct correlator *c, const struct event *event, struct cb_error *err)
{
	const struct signal_event *taken = &event->signal;
	const struct traced_thread *thread = &event->thread->public;
	int32_t number = taken->info.number;

	if (taken->step == SIGNAL_STEP_SENT) {
		*slot_of(c, event->tid, taken->other_pid, number) =
			(struct sent_signal){ { event->pid, event->tid, thread->comm,
						event->stack },
					      taken->other_pid,
					      number };
		return 0;
	}
	if (taken->step == SIGNAL_STEP_OUT_OF_MEMORY)
		return 0;

	const struct sent_signal *sent = slot_of(c, taken->other_tid, event->pid, number);
	struct signal signal = { .thread = thread,
				 .time_ns = event->time_ns,
				 .step = taken->step,
				 .info = taken->info,
				 .stack = event->stack,
				 .sender = { taken->other_pid, taken->other_tid, "",
					     c->stacks.empty } };

	if (taken->other_tid && sent->sender.tid == taken->other_tid &&
	    sent->receiver_pid == event->pid && sent->number == number)
		signal.sender = sent->sender;
	if (taken->step == SIGNAL_STEP_FATAL || syscall_filter_keeps_signal(&c->filter, number))
		DELIVER(c, signal, &signal, err);
	return 0;
}
