/*
 * rivals CALLS [stop]
 *
 * Eight threads share one CPU. Thread N calls faccessat CALLS times on /rival/N/xxx..., from the
 * function rival_N. With "stop", the parent is stopped meanwhile.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RIVALS 8

static long calls;

static __attribute__((noinline)) void compete(int number)
{
	char path[256] = "";
	char name[16];

	snprintf(name, sizeof(name), "rival_%d", number);
	prctl(PR_SET_NAME, name);
	memset(path + sprintf(path, "/rival/%d/", number), 'a' + number, 20 * (number + 1));
	for (long i = 0; i < calls; i++) {
		syscall(SYS_faccessat, AT_FDCWD, path, F_OK);
		/* A sleeper that wakes preempts whichever rival is running. */
		if (i % (3 + number) == 0)
			usleep(50);
	}
}

#define DEFINE_RIVAL(number)                      \
	static void *rival_##number(void *unused) \
	{                                         \
		compete(number);                  \
		return NULL;                      \
	}

DEFINE_RIVAL(0)
DEFINE_RIVAL(1)
DEFINE_RIVAL(2)
DEFINE_RIVAL(3)
DEFINE_RIVAL(4)
DEFINE_RIVAL(5)
DEFINE_RIVAL(6)
DEFINE_RIVAL(7)

int main(int argc, char **argv)
{
	void *(*const rivals[RIVALS])(void *) = { rival_0, rival_1, rival_2, rival_3,
						  rival_4, rival_5, rival_6, rival_7 };
	pthread_t threads[RIVALS];
	cpu_set_t one;

	calls = strtol(argv[1], NULL, 10);
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof(one), &one) < 0)
		return 1;
	if (argc > 2)
		kill(getppid(), SIGSTOP);
	for (int i = 0; i < RIVALS; i++)
		pthread_create(&threads[i], NULL, rivals[i], NULL);
	for (int i = 0; i < RIVALS; i++)
		pthread_join(threads[i], NULL);
	if (argc > 2)
		kill(getppid(), SIGCONT);
	return 0;
}
