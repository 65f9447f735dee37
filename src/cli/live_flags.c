/* The flags of struct live_args. */

#include <string.h>

#include "base/numbers.h"
#include "base/units.h"
#include "cli/cli.h"
#include "cli/live.h"
#include "record/programs.h"

enum {
	KEY_CGROUP = 0x300,
	KEY_CONTAINER,
	KEY_POD,
	KEY_UNIT,
	KEY_WAIT,
	KEY_CHILDREN,
	KEY_USER,
	KEY_DURATION,
	KEY_BUFFER_SIZE,
	KEY_UNWIND,
};

static const struct argp_option flags[] = {
	{ 0, 0, 0, 0, "What to trace, unless a command is given:", 1 },
	{ "pid", 'p', "PID,...", 0, "Running processes, with their threads and later children" },
	{ "children", KEY_CHILDREN, 0, 0, "With -p, also the descendants that already run" },
	{ "tid", 't', "TID,...", 0,
	  "Running threads, with the threads and children that they start" },
	{ "cgroup", KEY_CGROUP, "PATH", 0, "A cgroup and all below it" },
	{ "container", KEY_CONTAINER, "NAME|ID", 0,
	  "A container of Docker, podman, containerd, CRI-O or runc" },
	{ "pod", KEY_POD, "NS/NAME", 0, "A Kubernetes pod on this node" },
	{ "unit", KEY_UNIT, "NAME", 0, "A systemd unit" },
	{ "all", 'a', 0, 0, "Every process but callboard itself" },
	{ "wait", KEY_WAIT, 0, 0,
	  "Wait for the cgroup, container, pod or unit, and trace it from its first call" },
	{ 0, 0, 0, 0, "How to trace:", 2 },
	{ "user", KEY_USER, "NAME[:GROUP]", 0, "Run the command as this user" },
	{ "duration", KEY_DURATION, "TIME", 0, "Stop tracing after this long, such as 10s" },
	{ "buffer-size", KEY_BUFFER_SIZE, "SIZE", 0,
	  "Kernel buffers in total, rounded down to a power of two (16M; 32M with more than 4 "
	  "CPUs)" },
	{ "string-limit", 's', "N", 0,
	  "Also record the first N bytes of each buffer that is read or written, which may be "
	  "secret (0; at most 32K)" },
	{ "unwind", KEY_UNWIND, "MODE", 0,
	  "Where user stacks are walked: kernel (the default), user (every stack is copied out) or "
	  "none" },
	{},
};

static const struct {
	int key;
	enum scope_kind kind;
} scopes[] = {
	{ 'p', SCOPE_PROCESSES },     { 't', SCOPE_THREADS },
	{ KEY_CGROUP, SCOPE_CGROUP }, { KEY_CONTAINER, SCOPE_CONTAINER },
	{ KEY_POD, SCOPE_POD },	      { KEY_UNIT, SCOPE_UNIT },
	{ 'a', SCOPE_ALL },
};

static int set_scope(struct live_args *args, enum scope_kind kind, const char *value,
		     struct cb_error *err)
{
	struct scope_request *scope = &args->options.scope;

	if (args->has_scope && scope->kind == kind &&
	    (kind == SCOPE_PROCESSES || kind == SCOPE_THREADS))
		return error_set(err, -EINVAL, "give the ids as one list, such as 12,34");
	if (args->has_scope)
		return error_set(err, -EINVAL,
				 "give one thing to trace: a command, -p, -t, --cgroup, "
				 "--container, --pod, --unit or -a");
	args->has_scope = true;
	scope->kind = kind;
	scope->value = value;
	return 0;
}

static int parse_unwind(const char *text, enum unwind_mode *mode, struct cb_error *err)
{
	static const char *const names[] = {
		[UNWIND_KERNEL] = "kernel", [UNWIND_USER] = "user", [UNWIND_NONE] = "none"
	};

	for (*mode = 0; *mode < ARRAY_SIZE(names); ++*mode)
		if (!strcasecmp(text, names[*mode]))
			return 0;
	return error_set(err, -EINVAL, "--unwind takes kernel, user or none, not \"%s\"", text);
}

static int parse_content_bytes(const char *text, uint32_t *bytes, struct cb_error *err)
{
	uint64_t size;

	if (parse_size(text, &size, err) < 0)
		return error_wrap(err, -EINVAL, "-s");
	if (size > MAX_CONTENT_BYTES)
		return error_set(err, -EINVAL, "-s may be %d at most", MAX_CONTENT_BYTES);
	*bytes = size;
	return 0;
}

static int parse_buffer_size(const char *text, uint64_t *bytes, struct cb_error *err)
{
	if (parse_size(text, bytes, err) < 0)
		return error_wrap(err, -EINVAL, "--buffer-size");
	if (*bytes < MIN_BUFFER_BYTES || *bytes > MAX_BUFFER_BYTES)
		return error_set(err, -EINVAL, "--buffer-size takes 4K to 2G, not \"%s\"", text);
	return 0;
}

static int parse_run_time(const char *text, bool needs_unit, uint64_t *ns, struct cb_error *err)
{
	if ((needs_unit ? parse_duration : parse_duration_or_seconds)(text, ns, err) < 0)
		return error_wrap(err, -EINVAL, "--duration");
	return *ns ? 0 : error_set(err, -EINVAL, "--duration must be more than 0");
}

/* `-p $(pidof x)` gives several words. */
static int add_id(struct live_args *args, const char *word, struct cb_error *err)
{
	char *list;

	if (asprintf(&list, "%s,%s", args->options.scope.value, word) < 0)
		return error_no_memory(err);
	free(args->id_list);
	args->options.scope.value = args->id_list = list;
	return 0;
}

static int take_words(struct live_args *args, struct argp_state *state, struct cb_error *err)
{
	struct record_options *options = &args->options;
	char **words = &state->argv[state->next - 1];
	bool has_ids =
		options->scope.kind == SCOPE_PROCESSES || options->scope.kind == SCOPE_THREADS;

	if (has_ids && **words && !words[0][strspn(*words, "0123456789,")])
		return add_id(args, *words, err);
	state->next = state->argc;
	/* As with perf, `SCOPE -- sleep 5` traces the scope for that long. */
	if (args->has_scope && !strcmp(basename(*words), "sleep") && words[1] && !words[2])
		return parse_run_time(words[1], false, &options->duration_ns, err);
	options->command = words;
	return set_scope(args, SCOPE_COMMAND, NULL, err);
}

static int check_together(const struct record_options *options, struct cb_error *err)
{
	enum scope_kind kind = options->scope.kind;

	if (options->user && !options->command)
		return error_set(err, -EINVAL, "--user applies only to a command");
	if (options->scope.with_children && kind != SCOPE_PROCESSES)
		return error_set(err, -EINVAL, "--children applies only to -p");
	if (options->scope.wait && (kind < SCOPE_CGROUP || kind == SCOPE_ALL))
		return error_set(err, -EINVAL,
				 "--wait applies only to --cgroup, --container, --pod and --unit");
	return 0;
}

/* Returns 1 for a key that is not ours. */
static int take_flag(int key, const char *text, struct argp_state *state, struct cb_error *err)
{
	struct live_args *args = state->input;
	struct record_options *options = &args->options;

	/* strace's -tt reads as -t with the value "t". */
	if (key == 't' && *text == 't') {
		args->shows_time_of_day = true;
		return text[1] ? error_set(err, -EINVAL,
					   "-tt shows the time of day; -t%s is no flag", text)
			       : 0;
	}
	for (size_t i = 0; i < ARRAY_SIZE(scopes); i++)
		if (key == scopes[i].key)
			return set_scope(args, scopes[i].kind, text, err);
	switch (key) {
	case KEY_WAIT:
		options->scope.wait = true;
		return 0;
	case KEY_CHILDREN:
		options->scope.with_children = true;
		return 0;
	case KEY_USER:
		options->user = text;
		return 0;
	case KEY_DURATION:
		return parse_run_time(text, true, &options->duration_ns, err);
	case KEY_BUFFER_SIZE:
		return parse_buffer_size(text, &options->buffer_bytes, err);
	case 's':
		return parse_content_bytes(text, &options->content_bytes, err);
	case KEY_UNWIND:
		return parse_unwind(text, &options->unwind, err);
	case ARGP_KEY_ARG:
		return take_words(args, state, err);
	case ARGP_KEY_END:
		return check_together(options, err);
	default:
		return 1;
	}
}

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
	struct cb_error err;

	return cli_flag_result(take_flag(key, text, state, &err), state, &err);
}

const struct argp live_flags = { flags, parse_flag };
