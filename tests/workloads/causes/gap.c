/*
 * Stops its recorder, overflows the buffers and lets it go on. Meanwhile two threads return from a
 * sleep, and one of them ends. Usage: THREADS, which make calls of their own during the gap.
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_barrier_t gap_begins;

static void *nap(void *stays)
{
	usleep(300000);
	if (stays)
		pause();
	return NULL;
}

static void *flood(void *unused)
{
	pthread_barrier_wait(&gap_begins);
	for (int i = 0; i < 2000; i++)
		syscall(SYS_getppid);
	return unused;
}

int main(int argc, char **argv)
{
	int count = argc > 1 ? atoi(argv[1]) : 1;
	pthread_t ends, stays, thread;

	pthread_barrier_init(&gap_begins, NULL, count + 1);
	for (int i = 0; i < count; i++)
		pthread_create(&thread, NULL, flood, NULL);
	pthread_create(&ends, NULL, nap, NULL);
	pthread_create(&stays, NULL, nap, &stays);
	usleep(50000);
	kill(getppid(), SIGSTOP);
	pthread_barrier_wait(&gap_begins);
	pthread_join(ends, NULL);
	usleep(500000);
	kill(getppid(), SIGCONT);
	usleep(400000);
	/* As a user ends a program that seems to hang. */
	return raise(SIGTERM);
}
