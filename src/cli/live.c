#include "cli/live.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/cli.h"
#include "cli/signals.h"
#include "render/losses.h"

static void print_totals(const struct stream_counts *counts, bool is_sampled)
{
	uint64_t whole = counts->stacks[STACK_COMPLETE];
	uint64_t taken = whole + counts->stacks[STACK_INCOMPLETE];
	char stacks[64] = "";

	if (taken)
		snprintf(stacks, sizeof(stacks), ", %s of %s stacks incomplete",
			 format_count(taken - whole).text, format_count(taken).text);
	cli_say("%s %s and %s samples in %s, %s lost%s",
		format_count(is_sampled ? counts->waits : counts->calls).text,
		is_sampled ? "waits" : "calls", format_count(counts->samples).text,
		format_duration(counts->last_ns - counts->first_ns).text,
		format_count(losses_in_scope(counts->lost)).text, stacks);
}

static void print_deaths(const struct stream_counts *counts)
{
	for (size_t i = 0; i != min_u64(counts->death_count, MAX_DEATHS); i++) {
		const struct killed_process *death = &counts->deaths[i];
		scoped(free) char *comm = text_escape(death->comm, NULL);

		cli_say("%s (pid %u) was killed by %s", comm ? comm : "?", death->pid,
			death->cause.text);
	}
	if (counts->death_count > MAX_DEATHS)
		cli_say("%s more were killed by signals",
			format_count(counts->death_count - MAX_DEATHS).text);
}

static void print_losses(const struct stream_counts *counts)
{
	for (int kind = 0; kind < LOSS_KINDS; kind++) {
		const struct loss_text *text = loss_text(kind);

		if (counts->lost[kind])
			cli_say("%s %s%s%s", format_count(counts->lost[kind]).text, text->what,
				text->cure ? "; try " : "", text->cure ? text->cure : "");
	}
}

static bool is_clean_end(int rc)
{
	return rc >= 0 || rc == -EPIPE || rc == -ECANCELED;
}

static int exit_status_of(struct cb_tracer *tracer, const char *name, bool is_quiet)
{
	int status = cb_tracer_wait(tracer, false);

	if (status == -EAGAIN && signals_caught() && !signals_command_needs_terminal()) {
		cli_say("%s (pid %d) is still running", name, cb_tracer_pid(tracer));
		return 128 + signals_caught();
	}
	if (status == -EAGAIN) {
		if (!is_quiet)
			cli_say("tracing has ended; waiting for %s (pid %d)", name,
				cb_tracer_pid(tracer));
		status = cb_tracer_wait(tracer, true);
	}
	if (status < 0)
		return EXIT_OWN_FAILURE;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static bool is_recording(const char *path)
{
	scoped(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char magic[8];

	return fd >= 0 && pread(fd, magic, sizeof(magic), 0) == sizeof(magic) &&
	       !memcmp(magic, "PERFILE2", sizeof(magic));
}

static int fail(const struct live_args *args, int rc, bool is_commands_fault,
		const struct cb_error *err)
{
	if (is_commands_fault && is_recording(*args->options.command))
		cli_say("%s is a recording, not a command: give it with -i to `callboard trace` or "
			"`callboard report`",
			*args->options.command);
	else
		cli_fail(err);
	if (is_commands_fault)
		return rc == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	return args->options.command ? EXIT_OWN_FAILURE : EXIT_FAILURE;
}

/* Said once attached, so that a script may wait for it. */
static void greet(void *greeting)
{
	cli_say("%s; Ctrl-C ends it", (const char *)greeting);
}

static void mention_children(const struct scope_request *scope, const struct live_job *job)
{
	size_t count = scope->kind == SCOPE_PROCESSES && !scope->with_children
			       ? threads_count_children(scope)
			       : 0;

	if (count)
		(job->say ?: cli_say)("%zu %s already running and not traced; --children adds %s",
				      count, count == 1 ? "child is" : "children are",
				      count == 1 ? "it" : "them");
}

static int run(struct live_args *args, const struct live_job *job, struct cb_tracer *tracer)
{
	const struct stream_info *info = tracer_info(tracer);
	const struct stream_counts *counts = tracer_counts(tracer);
	char *const *command = args->options.command;
	struct cb_error err, finish_err;
	char greeting[1024];

	bool is_sampled = info->is_sampled;

	snprintf(greeting, sizeof(greeting), "%s %s", info->saw_start ? "waiting for" : "recording",
		 info->scope);
	if (!command)
		cb_tracer_on_attached(tracer, greet, greeting);
	mention_children(&args->options.scope, job);

	int rc = job->run(job->context, tracer, &err);

	if (job->prints_totals && counts->first_ns && rc != -EPIPE) {
		print_totals(counts, is_sampled);
		print_deaths(counts);
	}
	print_losses(counts);

	int finish_rc = job->finish ? job->finish(job->context, &finish_err) : 0;

	signals_end_run();
	if (!is_clean_end(rc))
		return fail(args, rc, command && counts->command_failed, &err);
	if (!is_clean_end(finish_rc))
		return fail(args, finish_rc, false, &finish_err);
	return command ? exit_status_of(tracer, *command, rc == -EPIPE) : EXIT_SUCCESS;
}

int live_run(struct live_args *args, const struct live_job *job)
{
	struct cb_tracer *tracer = NULL;
	struct cb_error err;
	bool is_commands_fault;
	int rc = tracer_open(&args->options, &tracer, &is_commands_fault, &err);

	if (rc == 0)
		rc = signals_start(tracer, &err);

	int status = rc < 0 ? fail(args, rc, is_commands_fault, &err) : run(args, job, tracer);

	/* Closing may be stuck too, so signals are taken until it is done. */
	cb_tracer_close(tracer);
	if (rc == 0)
		signals_stop();
	free(args->id_list);
	return status;
}
