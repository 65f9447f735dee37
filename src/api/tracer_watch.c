/* Apart from tracer.c, so that the library's users do not link the analyses. */
#include "api/tracer.h"

int tracer_watch(struct cb_tracer *tracer, const struct interval_options *options,
		 struct cb_error *err)
{
	scoped(resolver) struct resolver *resolver = NULL;
	scoped(intervals) struct intervals *intervals = NULL;

	TRY(tracer_resolve(tracer,
			   (struct resolver_options){ .has_parts = true, .saves_nothing = true },
			   &resolver, err));
	TRY(intervals_create(tracer_info(tracer), resolver, options, &intervals, err));
	TRY(tracer_stream(tracer, resolver, intervals_sink(intervals), err));
	return intervals_finish(intervals, err);
}
