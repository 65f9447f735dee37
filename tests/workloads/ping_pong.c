/*
 * Pairs of threads that pass messages back and forth until standard input ends. Each message has
 * another size than the last, and each read asks for exactly that size.
 */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define PAIRS 4

static int pipes[PAIRS][2][2];

static void *play(void *context)
{
	long side = (long)context % 2, pair = (long)context / 2;
	char message[256] = "";

	for (size_t turn = 0;; turn++) {
		size_t size = 1 + turn % sizeof(message);
		int *ends = pipes[pair][turn % 2];

		if ((turn % 2 == (size_t)side ? write(ends[1], message, size)
					      : read(ends[0], message, size)) != (ssize_t)size)
			return NULL;
		if (turn % 4 == 0)
			usleep(200);
	}
}

int main(void)
{
	pthread_t thread;

	for (long i = 0; i < 2L * PAIRS; i++)
		if (pipe(pipes[i / 2][i % 2]) < 0)
			return 1;
	for (long i = 0; i < 2L * PAIRS; i++)
		pthread_create(&thread, NULL, play, (void *)i);
	puts("ready");
	fflush(stdout);
	return getchar() != EOF;
}
