/* library_user PID: traces a process through the library until it has seen it sleep ten times. */
#include <callboard/tracer.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

static struct cb_tracer *tracer;
static int sleeps, switches;

static void on_attached(void *context)
{
	puts("attached");
	fflush(stdout);
}

static int on_call(void *context, const struct cb_call *call, struct cb_error *err)
{
	if (!cb_call_returned(call))
		return 0;
	printf("%s %s blocked=%d whole=%d\n", cb_call_thread_name(call), cb_call_name(call),
	       cb_call_blocked_ns(call) > 0, cb_stack_is_complete(cb_call_stack(call)));
	if (++sleeps == 10)
		cb_tracer_stop(tracer, 0);
	return 0;
}

static int on_occurrence(void *context, const struct cb_occurrence *seen, struct cb_error *err)
{
	switches += cb_occurrence_reason(seen) == CB_REASON_SWITCH && cb_occurrence_syscall(seen);
	return 0;
}

int main(int argc, char **argv)
{
	struct cb_tracer_options options = { .scope = CB_SCOPE_PROCESSES,
					     .target = argv[1],
					     .syscalls = "clock_nanosleep",
					     .with_switches = true };
	struct cb_tracer_callbacks callbacks = { .size = sizeof(callbacks),
						 .call_end = on_call,
						 .occurrence = on_occurrence };
	struct cb_error err;

	if (cb_tracer_open(&options, &tracer, &err) != -EINVAL || !strstr(err.message, "size"))
		return 2;
	options.size = sizeof(options);
	if (cb_tracer_open(&options, &tracer, &err) < 0)
		return fprintf(stderr, "%s\n", err.message), 1;
	cb_tracer_on_attached(tracer, on_attached, NULL);
	if (cb_tracer_run(tracer, &callbacks, &err) < 0 ||
	    cb_tracer_run(tracer, &callbacks, &err) != -EINVAL)
		return 3;
	cb_tracer_close(tracer);
	return switches >= 10 ? 0 : 4;
}
