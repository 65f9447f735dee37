#include "cli/signals.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/scoped.h"
#include "base/text.h"
#include "base/thread.h"

/* After a signal, a command has this long to end with its last calls recorded. */
#define GRACE_NS (2 * NS_PER_S)
/* After a second signal, the output has this long to be completed. */
#define LAST_CHANCE_NS NS_PER_S
/* timeout(1) signals us and then our group, and systemd each process in turn. That counts once. */
#define BURST_US 30000

/*
 * A signal to our process group has reached the command by itself, and one to us alone has not.
 * The two look alike to us. So an idle `cat` in our group keeps every signal blocked: if it has one
 * pending, that went to the group. A fork of ours would also be hit by `kill $(pidof callboard)`.
 */
struct witness {
	pid_t pid; /* 0 if there is none */
	int input; /* it ends when this is closed */
};

static struct {
	pthread_t thread;
	int signal_fd;
	int stop_pipe[2];
	pid_t command_pid;
	int command_fd; /* a pidfd, or -1 */
	struct witness witness;
	uint64_t give_up_ns;	  /* 0 until a second signal */
	pthread_mutex_t lock;	  /* for the rest */
	struct cb_tracer *tracer; /* NULL once the run has ended */
	int caught;
	bool is_from_terminal; /* the last one was */
} signals = { .lock = PTHREAD_MUTEX_INITIALIZER };

static struct witness start_witness(void)
{
	struct witness witness = {};
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all;
	int ends[2];

	if (!signals.command_pid || pipe2(ends, O_CLOEXEC) < 0)
		return witness;
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO);
	witness.input = ends[1];
	if (posix_spawn(&witness.pid, "/bin/cat", &actions, &attributes, (char *[]){ "cat", NULL },
			(char *[]){ NULL })) {
		close(ends[1]);
		witness.pid = 0;
	}
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	close(ends[0]);
	return witness;
}

/* Returns the signals that it had pending, a bit for each. */
static uint64_t end_witness(struct witness witness)
{
	uint64_t pending = 0;
	char line[256];

	if (!witness.pid)
		return 0;
	snprintf(line, sizeof(line), "/proc/%d/status", witness.pid);

	scoped(file) FILE *status = fopen(line, "re");

	while (status && fgets(line, sizeof(line), status))
		if (starts_with(line, "ShdPnd:"))
			pending = strtoull(line + strlen("ShdPnd:"), NULL, 16);
	kill(witness.pid, SIGKILL);
	close(witness.input);
	waitpid(witness.pid, NULL, 0);
	return pending;
}

static bool command_runs(void)
{
	return signals.command_pid && !poll(&(struct pollfd){ signals.command_fd, POLLIN }, 1, 0);
}

bool signals_command_needs_terminal(void)
{
	pthread_mutex_lock(&signals.lock);

	bool is_from_terminal = signals.is_from_terminal;

	pthread_mutex_unlock(&signals.lock);
	return command_runs() && (is_from_terminal || tcgetpgrp(STDIN_FILENO) > 0);
}

static void end_recording(int number, bool is_from_terminal)
{
	pthread_mutex_lock(&signals.lock);
	if (signals.tracer)
		cb_tracer_stop(signals.tracer,
			       signals.command_pid && !signals.caught ? GRACE_NS : 0);
	if (signals.caught && !signals.give_up_ns)
		signals.give_up_ns = monotonic_ns() + LAST_CHANCE_NS;
	signals.caught = signals.caught ?: number;
	signals.is_from_terminal = is_from_terminal;
	pthread_mutex_unlock(&signals.lock);
}

static void take_signals(void)
{
	struct signalfd_siginfo infos[16];

	if (signals.command_pid)
		usleep(BURST_US);

	struct witness former = signals.witness;

	signals.witness = start_witness();

	ssize_t bytes = read(signals.signal_fd, infos, sizeof(infos));
	uint64_t to_group = end_witness(former);

	for (ssize_t i = 0; i < bytes / (ssize_t)sizeof(*infos); i++) {
		int number = infos[i].ssi_signo;
		bool went_to_group = to_group >> (number - 1) & 1;
		bool is_from_terminal = infos[i].ssi_code == SI_KERNEL && number != SIGHUP;

		if (signals.command_pid && (getpgid(signals.command_pid) != getpgrp() ||
					    !(is_from_terminal || went_to_group)))
			syscall(SYS_pidfd_send_signal, signals.command_fd, number, NULL, 0);
		if (number != SIGQUIT && number != SIGUSR1)
			end_recording(number, is_from_terminal);
	}
}

/* Standard error may be what is stuck, with its lock held. */
static void say_without_waiting(const char *text)
{
	struct pollfd out = { STDERR_FILENO, POLLOUT };

	if (poll(&out, 1, 0) == 1 && out.revents == POLLOUT)
		(void)!write(STDERR_FILENO, text, strlen(text));
}

static void give_up(void)
{
	/* The keys are meant for the command for as long as it runs. */
	if (signals.is_from_terminal && command_runs()) {
		signals.give_up_ns = monotonic_ns() + LAST_CHANCE_NS;
		return;
	}
	pthread_mutex_lock(&signals.lock);
	if (signals.tracer)
		say_without_waiting("callboard: gave up after a second signal; the output is not "
				    "complete (`callboard repair` mends a recording)\n");
	_exit(128 + signals.caught);
}

static void *watch(void *unused)
{
	struct pollfd fds[] = { { signals.signal_fd, POLLIN }, { signals.stop_pipe[0], POLLIN } };

	while (poll(fds, ARRAY_SIZE(fds), signals.give_up_ns ? 250 : -1) < 0 || !fds[1].revents) {
		if (fds[0].revents)
			take_signals();
		else if (signals.give_up_ns && monotonic_ns() > signals.give_up_ns)
			give_up();
	}
	return NULL;
}

/* NOLINTBEGIN(bugprone-signal-handler): signal-safety(7) asks a handler to save errno */
static void explain_usr2(int number)
{
	int saved_errno = errno;

	say_without_waiting("callboard: SIGUSR2 does nothing without --last or --rotate\n");
	errno = saved_errno;
}
/* NOLINTEND(bugprone-signal-handler) */

int signals_start(struct cb_tracer *tracer, struct cb_error *err)
{
	struct sigaction hangup, usr2;
	sigset_t taken;

	signals.tracer = tracer;
	signals.command_pid = cb_tracer_pid(tracer);
	signals.command_fd =
		signals.command_pid ? syscall(SYS_pidfd_open, signals.command_pid, 0) : -1;
	sigemptyset(&taken);
	sigaddset(&taken, SIGINT);
	sigaddset(&taken, SIGTERM);
	/* nohup has it ignored. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&taken, SIGHUP);
	if (signals.command_pid) {
		sigaddset(&taken, SIGQUIT);
		sigaddset(&taken, SIGUSR1);
	}
	/* An output that has a use for it has a handler already. */
	if (sigaction(SIGUSR2, NULL, &usr2) == 0 &&
	    (usr2.sa_handler == SIG_DFL || usr2.sa_handler == SIG_IGN))
		signal(SIGUSR2, explain_usr2);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	signals.signal_fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals.signal_fd < 0 || pipe2(signals.stop_pipe, O_CLOEXEC) < 0)
		return error_errno(err, "watch for signals");
	pthread_sigmask(SIG_BLOCK, &taken, NULL);
	signals.witness = start_witness();
	return thread_start(&signals.thread, watch, NULL, err);
}

void signals_end_run(void)
{
	pthread_mutex_lock(&signals.lock);
	signals.tracer = NULL;
	pthread_mutex_unlock(&signals.lock);
}

int signals_caught(void)
{
	pthread_mutex_lock(&signals.lock);

	int caught = signals.caught;

	pthread_mutex_unlock(&signals.lock);
	return caught;
}

void signals_stop(void)
{
	(void)!write(signals.stop_pipe[1], "", 1);
	pthread_join(signals.thread, NULL);
	end_witness(signals.witness);
}
