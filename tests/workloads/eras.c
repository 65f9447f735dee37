/*
 * eras: obeys lines on its standard input, and answers each with a line when it is done.
 *   early N, late N   call getppid N times from the function of that name
 *   fail N            try N times to open a file that does not exist
 *   nap MS            sleep
 *   crash 0           have a child that dies of SIGSEGV
 * A second thread waits in a read from the start, and ends with the input.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int idle_pipe[2];

__attribute__((noinline)) void *wait_forever(void *unused)
{
	char byte;

	prctl(PR_SET_NAME, "waiter");
	return read(idle_pipe[0], &byte, 1) < 0 ? NULL : unused;
}

__attribute__((noinline)) void early(long count)
{
	while (count--)
		getppid();
}

__attribute__((noinline)) void late(long count)
{
	while (count--)
		getppid();
}

static void crash(void)
{
	if (fork() == 0) {
		prctl(PR_SET_DUMPABLE, 0);
		raise(SIGSEGV);
	}
	wait(NULL);
}

static void obey(const char *line, long count)
{
	if (!strncmp(line, "early", 5))
		early(count);
	else if (!strncmp(line, "late", 4))
		late(count);
	else if (!strncmp(line, "nap", 3))
		usleep(count * 1000);
	else if (!strncmp(line, "crash", 5))
		crash();
	else
		while (count--)
			open("/dev/null/inside", O_RDONLY);
}

int main(void)
{
	pthread_t waiter;
	char line[64];

	if (pipe(idle_pipe) < 0 || pthread_create(&waiter, NULL, wait_forever, NULL))
		return 1;
	setlinebuf(stdout);
	while (fgets(line, sizeof(line), stdin)) {
		obey(line, strtol(line + strcspn(line, " "), NULL, 10));
		puts("done");
	}
	close(idle_pipe[1]);
	return pthread_join(waiter, NULL);
}
