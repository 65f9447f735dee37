/*
 * tenant CALLS [GATE [THREADS]]
 *
 * Each thread calls getppid CALLS times from the function WORK. With a GATE it first creates
 * GATE.ready and waits for the file GATE, so that a recorder can attach.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef WORK
#define WORK tenant_work
#endif

static pthread_barrier_t start;
static long calls;

static __attribute__((noinline)) void WORK(void)
{
	for (long i = 0; i < calls; i++)
		getppid();
}

static __attribute__((noinline)) void *run_thread(void *unused)
{
	pthread_barrier_wait(&start);
	WORK();
	return NULL;
}

static void pass_gate(const char *gate)
{
	char ready[4096];

	snprintf(ready, sizeof(ready), "%s.ready", gate);
	close(creat(ready, 0666));
	while (access(gate, F_OK) != 0)
		usleep(20000);
}

int main(int argc, char **argv)
{
	static pthread_t threads[4096];
	long count = argc > 3 ? strtol(argv[3], NULL, 10) : 1;

	calls = strtol(argv[1], NULL, 10);
	pthread_barrier_init(&start, NULL, count);
	for (long i = 1; i < count; i++)
		if (pthread_create(&threads[i], NULL, run_thread, NULL) != 0)
			return 1;
	if (argc > 2)
		pass_gate(argv[2]);
	run_thread(NULL);
	for (long i = 1; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
