/* Makes a different syscall beneath each kind of frame that an architecture may unwind its own way.
 */
#include <alloca.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KEPT static __attribute__((noinline))
#define ROUNDS 200

static volatile long sink;

KEPT void inner(void)
{
	getppid();
}

KEPT void middle(void)
{
	inner();
}

KEPT void outer(void)
{
	middle();
}

/* On arm64, libc's stub has no frame: only the link register tells these two callers apart. */
KEPT void left_or_right(long (*side)(void))
{
	sink = side();
}

KEPT long left(void)
{
	return getuid() + 1L;
}

KEPT long right(void)
{
	return getuid() + 2L;
}

KEPT void with_alloca(int bytes)
{
	volatile char *room = alloca(bytes);

	room[0] = getgid();
}

KEPT void handler(int number)
{
	getegid();
}

KEPT void interrupted(void)
{
	kill(getpid(), SIGUSR1);
}

/* A leaf without a frame, for the timer. */
KEPT void spin(void)
{
	for (int i = 0; i < 1000000; i++)
		sink += i;
}

KEPT void read_clock(void)
{
	struct timespec now;

	for (int i = 0; i < 20000; i++)
		clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

KEPT void burn(void)
{
	for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 3;)
		spin();
	for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 3;)
		read_clock();
}

int main(void)
{
	signal(SIGUSR1, handler);
	for (int i = 0; i < ROUNDS; i++) {
		outer();
		left_or_right(i % 2 ? left : right);
		with_alloca(16 + i % 7 * 64);
		interrupted();
		/* The recorder gets time to teach the rules, so that both walkers are tested. */
		if (i < 10)
			usleep(50000);
	}
	burn();
	return 0;
}
