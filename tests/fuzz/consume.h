/* Where the fuzz targets of whole files send their events: a correlator with a profile. */
#pragma once

#include "analysis/profile.h"
#include "resolve/resolver.h"

struct consuming {
	struct profile profile;
	struct correlator *correlator;
	struct resolver *resolver;
	uint64_t time_ns;
};

/* Also checks what every source promises: time does not go back. */
static int consume_event(void *context, const struct event *event, struct cb_error *err)
{
	struct consuming *consuming = context;
	struct sink next = resolver_sink(consuming->resolver);

	if (event->time_ns < consuming->time_ns)
		abort();
	consuming->time_ns = event->time_ns;
	return sink_write(&next, event, err);
}

static inline struct sink consuming_start(struct consuming *consuming,
					  const struct stream_info *info)
{
	struct consumer consumer = profile_consumer(&consuming->profile, info);
	struct correlator_options options = { .consumers = &consumer, .consumer_count = 1 };
	struct cb_error err;

	if (correlator_create(info, &options, &consuming->correlator, &err) < 0 ||
	    resolver_create(info, &(struct resolver_options){ consuming->correlator },
			    &consuming->resolver, &err) < 0)
		abort();
	return (struct sink){ consume_event, consuming };
}

static inline void consuming_end(struct consuming *consuming)
{
	struct cb_error err;

	if (correlator_finish(consuming->correlator, &err) < 0)
		abort();
	profile_deinit(&consuming->profile);
	resolver_destroy(consuming->resolver);
	correlator_destroy(consuming->correlator);
}
