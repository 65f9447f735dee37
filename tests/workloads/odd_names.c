/*
 * Three threads with known numbers of calls, in two phases that a pause keeps apart. The first
 * argument names one of the threads and a file that it fails to open.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static const char *odd_name;

/* The tests rename this function. */
KEEP static void odd_function(void)
{
	open(odd_name, O_RDONLY);
	getsid(0);
}

KEEP static void ask_parent(int times)
{
	while (times--)
		getppid();
}

KEEP static void nap(long ms)
{
	nanosleep(&(struct timespec){ .tv_nsec = ms * 1000000 }, NULL);
}

KEEP static void compute(void)
{
	for (volatile int i = 0; i < 30000000; i++)
		;
}

KEEP static void *first_worker(void *unused)
{
	prctl(PR_SET_NAME, "first");
	ask_parent(300);
	compute();
	return unused;
}

KEEP static void *second_worker(void *unused)
{
	prctl(PR_SET_NAME, odd_name);
	ask_parent(200);
	for (int i = 0; i < 7; i++)
		odd_function();
	nap(50);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[2];

	odd_name = argv[argc - 1];
	pthread_create(&threads[0], NULL, first_worker, NULL);
	pthread_create(&threads[1], NULL, second_worker, NULL);
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
	nap(200);
	for (int i = 0; i < 40; i++)
		getpgrp();
	return 0;
}
