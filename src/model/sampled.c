/*
 * A sampled stream has only stretches of each thread's life: a period before a timer sample, and
 * the waits that were kept, each as long as the time that it stands for. The thread's clock is set
 * to the start of each, so that only those are charged, by the same rules as in any stream.
 */
#include "model/tracks.h"

int sampled_end_stretch(struct correlator *c, struct thread_track *thread, struct cb_error *err)
{
	TRY(calls_abandon(c, thread, CALL_SAMPLED, thread->clock.accounted_ns, err));
	return wall_end_stretch(c, thread, err);
}

int sampled_start_stretch(struct correlator *c, struct thread_track *thread,
			  const struct call_link *link, uint64_t start_ns, struct cb_error *err)
{
	/* The entry of its call has started it. */
	if (link && link->state == LINK_INSIDE && thread->has_call &&
	    link->start_ns == thread->call.start_ns)
		return 0;
	TRY(sampled_end_stretch(c, thread, err));
	thread->clock.cpu_state = CPU_ON;
	thread->clock.accounted_ns = start_ns;
	return 0;
}
