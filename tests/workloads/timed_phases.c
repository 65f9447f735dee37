/* Spends its time in five ways, and prints how long each function took by its own clock. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define PHASE_NS 300000000
#define NOINLINE __attribute__((noinline))

static int pipe_ends[2];
static atomic_bool rival_may_stop;
static volatile uint64_t sink;

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static inline __attribute__((always_inline)) void spin(void)
{
	for (uint64_t end_ns = now_ns() + PHASE_NS; now_ns() < end_ns;)
		for (int i = 0; i < 100000; i++)
			sink += i;
}

static NOINLINE void compute(void)
{
	spin();
}

static inline __attribute__((always_inline)) void inlined_sleep(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = PHASE_NS }, NULL); /* sleeps here */
}

static NOINLINE void nap(void)
{
	inlined_sleep();
}

static NOINLINE void read_random(void)
{
	static char buffer[1 << 16];
	int fd = open("/dev/urandom", O_RDONLY);

	for (uint64_t end_ns = now_ns() + PHASE_NS; now_ns() < end_ns;)
		sink += read(fd, buffer, sizeof(buffer));
	close(fd);
}

static void *write_later(void *unused)
{
	usleep(PHASE_NS / 1000);
	sink += write(pipe_ends[1], "x", 1);
	return NULL;
}

static NOINLINE void wait_on_pipe(void)
{
	pthread_t writer;
	char byte;

	pthread_create(&writer, NULL, write_later, NULL);
	sink += read(pipe_ends[0], &byte, 1);
	pthread_join(writer, NULL);
}

static void *rival(void *unused)
{
	while (!rival_may_stop)
		continue;
	return NULL;
}

static NOINLINE void compete(void)
{
	pthread_t thread;
	cpu_set_t one_cpu;

	CPU_ZERO(&one_cpu);
	CPU_SET(sched_getcpu(), &one_cpu);
	sched_setaffinity(0, sizeof(one_cpu), &one_cpu);
	pthread_create(&thread, NULL, rival, NULL);
	spin();
	rival_may_stop = 1;
	pthread_join(thread, NULL);
}

static void time_phase(const char *name, void (*phase)(void))
{
	uint64_t start_ns = now_ns();

	phase();
	printf("%s %llu\n", name, (unsigned long long)(now_ns() - start_ns));
}

int main(void)
{
	if (pipe(pipe_ends) != 0)
		return 1;
	time_phase("compute", compute);
	time_phase("nap", nap);
	time_phase("read_random", read_random);
	time_phase("wait_on_pipe", wait_on_pipe);
	time_phase("compete", compete);
	return 0;
}
