/* 150 threads, one after another, make 153,600 calls; each has a stack and a path of its own. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#ifndef THREADS
#define THREADS 150
#endif
#define CALLS 1024
#define DEPTH 18

static volatile int turns;

static void descend(unsigned number, int depth);

__attribute__((noinline)) static void left(unsigned number, int depth)
{
	descend(number, depth);
	turns++;
}

__attribute__((noinline)) static void right(unsigned number, int depth)
{
	descend(number, depth);
	turns--;
}

static inline __attribute__((always_inline)) void descend(unsigned number, int depth)
{
	char path[32];

	if (depth) {
		(number >> (depth - 1) & 1 ? right : left)(number, depth - 1);
		return;
	}
	snprintf(path, sizeof(path), "/missing/%u", number);
	turns += access(path, F_OK);
}

static void *work(void *first)
{
	for (unsigned i = 0; i < CALLS; i++)
		descend(*(unsigned *)first + i, DEPTH);
	return NULL;
}

int main(void)
{
	for (unsigned first = 0; first < THREADS * CALLS; first += CALLS) {
		pthread_t thread;

		pthread_create(&thread, NULL, work, &first);
		pthread_join(thread, NULL);
	}
	return 0;
}
