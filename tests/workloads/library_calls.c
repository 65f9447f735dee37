/* library_calls read FILE | trace COMMAND...: prints each call's name, errno and second frame. */
#include <callboard/tracer.h>
#include <stdio.h>
#include <string.h>

static int print_call(void *context, const struct cb_call *call, struct cb_error *err)
{
	const struct cb_frame *frame = cb_stack_frame(cb_call_stack(call), 1);

	printf("%s %d %s\n", cb_call_name(call), cb_call_errno(call),
	       frame ? cb_frame_name(frame) : "-");
	return 0;
}

static int read_file(const char *path, struct cb_error *err)
{
	struct cb_recording *recording;
	const struct cb_thread *thread;

	if (cb_recording_open(path, &recording, err) < 0)
		return -1;
	for (size_t t = 0; (thread = cb_recording_thread(recording, t)); t++)
		for (size_t i = 0; i < cb_thread_call_count(thread); i++)
			print_call(NULL, cb_thread_call(thread, i), err);
	cb_recording_close(recording);
	return 0;
}

static int trace(char **command, struct cb_error *err)
{
	struct cb_tracer_options options = { .size = sizeof(options), .command = command };
	struct cb_tracer_callbacks callbacks = { .size = sizeof(callbacks),
						 .call_end = print_call };
	struct cb_tracer *tracer;

	if (cb_tracer_open(&options, &tracer, err) < 0)
		return -1;

	int rc = cb_tracer_run(tracer, &callbacks, err);

	cb_tracer_close(tracer);
	return rc;
}

int main(int argc, char **argv)
{
	struct cb_error err;

	if (argc < 3)
		return 2;
	if ((strcmp(argv[1], "read") ? trace(argv + 2, &err) : read_file(argv[2], &err)) == 0)
		return 0;
	fprintf(stderr, "%s\n", err.message);
	return 1;
}
