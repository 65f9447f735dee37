#include "cli/live.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/numbers.h"
#include "base/units.h"
#include "cli/cli.h"
#include "render/losses.h"

/* After a signal, a command has this long to end with its last calls recorded. */
#define GRACE_NS (2 * NS_PER_S)

static void print_totals(const struct tally *tally)
{
	uint64_t whole = tally->stacks[STACK_COMPLETE];
	uint64_t taken = whole + tally->stacks[STACK_INCOMPLETE];
	char stacks[64] = "";

	if (taken)
		snprintf(stacks, sizeof(stacks), ", %s of %s stacks incomplete",
			 format_count(taken - whole).text, format_count(taken).text);
	cli_say("%s calls and %s samples in %s, %s lost%s", format_count(tally->calls).text,
		format_count(tally->samples).text,
		format_duration(tally->last_ns - tally->first_ns).text,
		format_count(losses_in_scope(tally->lost)).text, stacks);
}

static void print_losses(const struct tally *tally)
{
	for (int kind = 0; kind < LOSS_KINDS; kind++) {
		const struct loss_text *text = loss_text(kind);

		if (tally->lost[kind])
			cli_say("%s %s%s%s", format_count(tally->lost[kind]).text, text->what,
				text->cure ? "; try " : "", text->cure ? text->cure : "");
	}
}

/* ---- Signals ---- */

static struct cb_tracer *volatile running;
static volatile sig_atomic_t command_pid;
static volatile sig_atomic_t caught_signal;

/* A terminal signals the command itself. What is sent to us alone is meant for it too. */
static void on_signal(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;

	if (command_pid && info->si_code != SI_KERNEL)
		kill(command_pid, number);
	if (running)
		cb_tracer_stop(running, command_pid && !caught_signal ? GRACE_NS : 0);
	caught_signal = number;
	errno = saved_errno;
}

/* The command has been forked by now, and keeps the dispositions that we started with. */
static void catch_signals(struct cb_tracer *tracer)
{
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_RESTART };

	running = tracer;
	command_pid = cb_tracer_pid(tracer);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
}

/* ---- The run ---- */

static bool is_clean_end(int rc)
{
	return rc >= 0 || rc == -EPIPE || rc == -ECANCELED;
}

static int exit_status_of(struct cb_tracer *tracer, const char *name, bool is_quiet)
{
	int status = cb_tracer_wait(tracer, false);

	if (status == -EAGAIN && caught_signal) {
		cli_say("%s (pid %d) is still running", name, command_pid);
		return 128 + caught_signal;
	}
	if (status == -EAGAIN) {
		if (!is_quiet)
			cli_say("tracing has ended; waiting for %s (pid %d)", name, command_pid);
		status = cb_tracer_wait(tracer, true);
	}
	command_pid = 0;
	if (status < 0)
		return EXIT_OWN_FAILURE;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static int fail(const struct live_args *args, int rc, bool is_commands_fault,
		const struct cb_error *err)
{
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

int live_run(struct live_args *args, const struct live_job *job)
{
	scoped(tracer) struct cb_tracer *tracer = NULL;
	char *const *command = args->options.command;
	struct cb_error err, finish_err;
	char greeting[1024];
	bool is_commands_fault;
	int rc = tracer_open(&args->options, &tracer, &is_commands_fault, &err);

	if (rc < 0)
		return fail(args, rc, is_commands_fault, &err);

	const struct stream_info *info = tracer_info(tracer);
	const struct tally *tally = tracer_tally(tracer);

	snprintf(greeting, sizeof(greeting), "%s %s", info->saw_start ? "waiting for" : "recording",
		 info->scope);
	if (!command)
		cb_tracer_on_attached(tracer, greet, greeting);
	catch_signals(tracer);
	rc = job->run(job->context, tracer, &err);
	running = NULL;
	if (job->prints_totals && tally->first_ns && rc != -EPIPE)
		print_totals(tally);
	print_losses(tally);

	int finish_rc = job->finish ? job->finish(job->context, &finish_err) : 0;

	if (!is_clean_end(rc))
		return fail(args, rc, tally->command_failed, &err);
	if (!is_clean_end(finish_rc))
		return fail(args, finish_rc, false, &finish_err);
	return command ? exit_status_of(tracer, *command, rc == -EPIPE) : EXIT_SUCCESS;
}
