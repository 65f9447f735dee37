#include "cli/live.h"

#include <signal.h>
#include <sys/wait.h>

#include "api/namer.h"
#include "base/numbers.h"
#include "base/units.h"
#include "cli/cli.h"
#include "record/recorder.h"
#include "report/losses.h"

/* After a signal, a command has this long to end with its last calls recorded. */
#define GRACE_NS (2 * NS_PER_S)

/* Counts what passes, for the closing summary. */
struct tally {
	struct sink next;
	const struct recorder *recorder;
	char greeting[1024]; /* said once attached, so that a script may wait for it */
	uint64_t calls;
	uint64_t samples;
	uint64_t stacks[STACK_UNVERIFIED + 1];
	uint64_t lost[LOSS_KINDS];
	uint64_t first_ns;
	uint64_t last_ns;
};

static int count_event(void *context, const struct event *event, struct cb_error *err)
{
	struct tally *tally = context;
	uint64_t calls = event->kind == EVENT_SUM ? event->sum.calls : event->kind == EVENT_ENTER;
	uint64_t samples = event->kind == EVENT_SAMPLE;

	TRY(sink_write(&tally->next, event, err));
	tally->calls += calls;
	tally->samples += samples;
	tally->stacks[event->chain.state] += calls + samples;
	if (event->kind == EVENT_LOST)
		tally->lost[event->lost.kind] += event->lost.count;
	if (!tally->first_ns)
		tally->first_ns = event->time_ns;
	tally->last_ns = event->time_ns;
	if (event->kind == EVENT_TICK && *tally->greeting &&
	    recorder_is_attached(tally->recorder)) {
		cli_say("%s; Ctrl-C ends it", tally->greeting);
		*tally->greeting = '\0';
	}
	return 0;
}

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

static struct recorder *volatile running;
static volatile sig_atomic_t command_pid;
static volatile sig_atomic_t caught_signal;

/* A terminal signals the command itself. What is sent to us alone is meant for it too. */
static void on_signal(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;

	if (command_pid && info->si_code != SI_KERNEL)
		kill(command_pid, number);
	if (running)
		recorder_stop(running, command_pid && !caught_signal ? GRACE_NS : 0);
	caught_signal = number;
	errno = saved_errno;
}

/* The command has been forked by now, and keeps the dispositions that we started with. */
static void catch_signals(struct recorder *recorder)
{
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_RESTART };
	const struct command *command = recorder_command(recorder);

	running = recorder;
	command_pid = command ? command->pid : 0;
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

static int exit_status_of(struct command *command, bool is_quiet)
{
	int status = command_wait(command, false);

	if (status == -EAGAIN && caught_signal) {
		cli_say("%s (pid %d) is still running", command->name, command->pid);
		return 128 + caught_signal;
	}
	if (status == -EAGAIN) {
		if (!is_quiet)
			cli_say("tracing has ended; waiting for %s (pid %d)", command->name,
				command->pid);
		status = command_wait(command, true);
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

static int stream(struct recorder *recorder, const struct live_output *output, struct tally *tally,
		  struct cb_error *err)
{
	struct namer_options options = { .is_live = true, .save_binaries = output->is_recording };
	struct namer *namer;

	TRY(namer_create(&options, (struct sink){ count_event, tally }, &namer, err));

	struct sink sink = namer_sink(namer);
	int rc = recorder_run(recorder, &sink, err);

	namer_destroy(namer);
	return rc;
}

int live_run(struct live_args *args, const struct live_output *output)
{
	scoped(recorder) struct recorder *recorder = NULL;
	struct cb_error err, start_err, close_err;
	struct tally tally = {};
	bool is_commands_fault;
	int rc = recorder_create(&args->options, &recorder, &is_commands_fault, &err);

	if (rc < 0)
		return fail(args, rc, is_commands_fault, &err);

	const struct stream_info *info = recorder_info(recorder);
	struct command *command = recorder_command(recorder);

	tally.recorder = recorder;
	if (!command)
		snprintf(tally.greeting, sizeof(tally.greeting), "%s %s",
			 info->saw_start ? "waiting for" : "recording", info->scope);
	catch_signals(recorder);
	rc = output->open(output->context, info, &tally.next, &err);

	bool is_open = rc >= 0;
	int start_rc = is_open ? recorder_start(recorder, &start_err) : 0;

	if (is_open)
		rc = stream(recorder, output, &tally, &err);
	running = NULL;
	if (is_open && output->is_recording && rc != -EPIPE)
		print_totals(&tally);
	print_losses(&tally);

	int close_rc = is_open ? output->close(output->context, &close_err) : 0;

	if (start_rc < 0)
		return fail(args, start_rc, start_rc == -ENOENT || start_rc == -ENOEXEC,
			    &start_err);
	if (!is_clean_end(rc))
		return fail(args, rc, false, &err);
	if (!is_clean_end(close_rc))
		return fail(args, close_rc, false, &close_err);
	return command ? exit_status_of(command, rc == -EPIPE) : EXIT_SUCCESS;
}
