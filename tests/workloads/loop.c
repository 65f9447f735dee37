/*
 * loop CALLS STACKS [THREADS]: each thread calls getppid 20 frames deep, rotating among 1 to 64
 * stacks that share their leaf's pc and sp. Prints the nanoseconds that a call took, and its CPU
 * time.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define MAX_THREADS 64

/* Each is a call, then an instruction that keeps it from becoming a jump. */
#define LINK(name, next)                                       \
	__attribute__((noinline)) void name(unsigned int path) \
	{                                                      \
		next(path);                                    \
		__asm__ volatile("");                          \
	}
#define FORK(name, left, right)                                \
	__attribute__((noinline)) void name(unsigned int path) \
	{                                                      \
		(path & 1 ? left : right)(path >> 1);          \
		__asm__ volatile("");                          \
	}
#define LEVEL(this, next) FORK(this##_a, next##_a, next##_b) FORK(this##_b, next##_a, next##_b)

__attribute__((noinline)) void leaf(unsigned int path)
{
	getppid();
	__asm__ volatile("");
}

/* clang-format off */
LINK(link1, leaf) LINK(link2, link1) LINK(link3, link2) LINK(link4, link3) LINK(link5, link4)
LINK(link6, link5) LINK(link7, link6) LINK(link8, link7) LINK(link9, link8) LINK(link10, link9)
LINK(link11, link10) LINK(level1_a, link11) LINK(level1_b, link11)
LEVEL(level2, level1) LEVEL(level3, level2) LEVEL(level4, level3) LEVEL(level5, level4)
LEVEL(level6, level5) FORK(top, level6_a, level6_b)
	/* clang-format on */

	static long calls,
	stacks;

__attribute__((noinline)) static void *spin(void *unused)
{
	for (long i = 0; i < calls; i++)
		top(i % stacks);
	return unused;
}

int main(int argc, char **argv)
{
	long threads = argc > 3 ? atol(argv[3]) : 1;
	pthread_t others[MAX_THREADS];
	struct timespec start, end, cpu;

	if (argc < 3 || threads > MAX_THREADS)
		return 2;
	calls = atol(argv[1]);
	stacks = atol(argv[2]);
	clock_gettime(CLOCK_MONOTONIC, &start);
	for (long i = 1; i < threads; i++)
		pthread_create(&others[i], NULL, spin, NULL);
	spin(NULL);
	for (long i = 1; i < threads; i++)
		pthread_join(others[i], NULL);
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("ns_per_call %.1f\n",
	       ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / calls);
	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
	printf("cpu_s %ld.%09ld\n", (long)cpu.tv_sec, cpu.tv_nsec);
	return 0;
}
