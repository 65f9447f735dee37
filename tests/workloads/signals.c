/* Ways to get a signal, and to die of one. The first argument names the case. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline, noclone)) static

static volatile int ticks;

FUNCTION void store_order(volatile int *order)
{
	*order = 1; /* the faulting line */
}

FUNCTION void *park(void *unused)
{
	for (;;)
		pause();
}

FUNCTION void *crash_in_thread(void *address)
{
	store_order(address);
	return NULL;
}

static void start(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	pthread_create(&thread, NULL, run, argument);
}

FUNCTION void crash(void)
{
	start(park, NULL);
	start(crash_in_thread, (void *)0x48);
	park(NULL);
}

FUNCTION void give_up(void)
{
	abort();
}

FUNCTION void hoard(void)
{
	start(park, NULL);
	for (int i = 0; i != 256; i++) {
		char *volatile block = malloc(1 << 20);

		memset(block, 1, 1 << 20);
	}
}

FUNCTION void await_death(void)
{
	start(park, NULL);
	puts("ready");
	fflush(stdout);
	park(NULL);
}

FUNCTION void stop_worker(pid_t worker)
{
	kill(worker, SIGTERM);
}

FUNCTION void supervise(void)
{
	int ends[2];
	char word[8];

	if (pipe(ends) < 0)
		abort();

	pid_t worker = fork();

	if (!worker) {
		dup2(ends[1], STDOUT_FILENO);
		await_death();
	}
	if (read(ends[0], word, sizeof(word)) < 0)
		abort();
	usleep(50000);
	stop_worker(worker);
	wait(NULL);
}

static void tick(int signal)
{
	ticks++;
}

FUNCTION void spin(void)
{
	signal(SIGALRM, tick);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 2000 }, { 0, 2000 } }, NULL);
	while (ticks < 20)
		continue;
	setitimer(ITIMER_REAL, &(struct itimerval){}, NULL);
	printf("%d\n", ticks);
}

/* The kernel ends the other threads with a SIGKILL that nobody sent. */
FUNCTION void leave(void)
{
	start(park, NULL);
	usleep(10000);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		{ "crash", crash },	 { "abort", give_up },	     { "hoard", hoard },
		{ "wait", await_death }, { "supervise", supervise }, { "spin", spin },
		{ "leave", leave },
	};

	for (size_t i = 0; argc > 1 && i != sizeof(cases) / sizeof(cases[0]); i++)
		if (!strcmp(argv[1], cases[i].name)) {
			cases[i].run();
			return 0;
		}
	return 2;
}
