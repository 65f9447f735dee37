/*
 * Spends about a second in each of several ways, times them itself, and prints "FUNCTION SECONDS".
 * Usage: known_phases FIFO
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define ROUNDS 10
#define PHASE static __attribute__((noinline)) void

static int fifo, zero;
static volatile int is_over;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

PHASE compute(void)
{
	for (volatile int i = 0; i < 100000; i++)
		;
}

PHASE read_zeroes(void)
{
	static char buffer[1 << 22];

	(void)!read(zero, buffer, sizeof(buffer));
}

PHASE short_sleep(void)
{
	usleep(200);
}

PHASE long_sleep(void)
{
	usleep(50000);
}

PHASE read_fifo(void)
{
	char bytes[4096];

	(void)!read(fifo, bytes, sizeof(bytes));
}

static void *feed_fifo(void *unused)
{
	while (!is_over) {
		usleep(400);
		(void)!write(fifo, "", 1);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	struct {
		const char *name;
		void (*run)(void);
		double total_s;
	} phases[] = { { "compute", compute },
		       { "read_zeroes", read_zeroes },
		       { "short_sleep", short_sleep },
		       { "long_sleep", long_sleep },
		       { "read_fifo", read_fifo } };
	size_t count = sizeof(phases) / sizeof(*phases);
	pthread_t feeder;

	fifo = argc > 1 ? open(argv[1], O_RDWR) : -1;
	zero = open("/dev/zero", O_RDONLY);
	if (fifo < 0 || pthread_create(&feeder, NULL, feed_fifo, NULL))
		return 1;
	for (size_t i = 0; i < ROUNDS * count; i++) {
		double start_s = now();

		while (now() < start_s + 0.1)
			phases[i % count].run();
		phases[i % count].total_s += now() - start_s;
	}
	is_over = 1;
	for (size_t i = 0; i < count; i++)
		printf("%s %f\n", phases[i].name, phases[i].total_s);
	return pthread_join(feeder, NULL);
}
