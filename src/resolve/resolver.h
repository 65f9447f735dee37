/*
 * The stage after every source. It owns what the stream's numbers stand for: it follows processes,
 * threads and mappings, turns addresses into frames and stacks, and has frames named where the
 * source gave no names. The events that it passes on carry handles to their thread and stack.
 * For one thread.
 */
#pragma once

#include "base/scoped.h"
#include "model/correlator.h"

struct resolver_options {
	/*
	 * The stream goes to this correlator, in whose tables stacks then last. Without one it goes
	 * to a recording: events get no stack, each frame's name is passed on as an EVENT_NAME, and
	 * the tables forget, so that a name may be sent again.
	 */
	struct correlator *correlator;
	bool is_live;	    /* the stream comes from this machine, now */
	bool has_parts;	    /* resolver_start_part() will be called */
	bool saves_nothing; /* no binary or symbol file is kept for perf's sake */
};

struct resolver;

/* `info` and any correlator must outlive it. */
int resolver_create(const struct stream_info *info, const struct resolver_options *options,
		    struct resolver **out, struct cb_error *err);
void resolver_destroy(struct resolver *resolver);
DEFINE_SCOPED(resolver, struct resolver *, resolver_destroy)

/* Where the events go, if not to a correlator. */
void resolver_send_to(struct resolver *resolver, struct sink next);

struct sink resolver_sink(struct resolver *resolver);

/*
 * Starts a part of the stream that stands alone, such as a rotated file. Its opening events go to
 * `sink`: a tick, and the live threads, mappings, labels, open calls and waits. Later events are
 * preceded by their names again. The next stage may call it once it has written a tick or an event
 * that has a thread, and anyone may between events.
 */
int resolver_start_part(struct resolver *resolver, uint64_t time_ns, struct sink sink,
			struct cb_error *err);

const struct processes *resolver_processes(const struct resolver *resolver);

/* With `has_parts`: the entry of the call that a thread is in, or NULL. */
const struct event *resolver_open_call(const struct thread *thread);
