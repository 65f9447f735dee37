/*
 * Two threads on one CPU wake each other, and the time of one turn is printed in nanoseconds.
 * Without a second argument it first leaves a recorder time to attach.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int there[2], back[2];
static long rounds;

static void *answer(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
		;
	return NULL;
}

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(int argc, char **argv)
{
	cpu_set_t one = {};
	pthread_t thread;
	char byte = 0;

	rounds = strtol(argv[1], NULL, 10);
	if (argc < 3)
		sleep(2);
	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof(one), &one) || pipe(there) || pipe(back) ||
	    pthread_create(&thread, NULL, answer, NULL))
		return 1;

	double start_ns = now_ns();

	for (long i = 0; i < rounds; i++)
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			return 1;
	printf("%.0f\n", (now_ns() - start_ns) / (2.0 * rounds));
	return 0;
}
