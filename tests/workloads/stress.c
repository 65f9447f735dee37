/*
 * stress SEED EXECS LOG FIRST.so OTHER.so: threads follow random routes through plain frames,
 * signal handlers, libraries that come and go, and forks, under a fast timer signal. Then a second
 * thread execs the program again.
 *
 * A route is a number whose octal digits are its steps, first step last. It ends in an lseek to
 * that number, which therefore also returns it. LOG gets "TID ROUTE" for each.
 */
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))
#define THREADS 4
#define ROUTES 150
#define MAX_STEPS 9

static char **arguments;
static int log_fd, seek_fd;
static pthread_mutex_t loader_lock = PTHREAD_MUTEX_INITIALIZER;
static __thread long whole_route, route_in_signal;

void descend(long route);

FRAME void step_plain(long route)
{
	descend(route);
}

FRAME void step_sized(long route)
{
	volatile char *room = alloca(16 + route % 200);

	room[0] = 0;
	descend(route + room[0]);
}

FRAME void step_aligned(long route)
{
	_Alignas(128) volatile char room[128];

	room[0] = 0;
	descend(route + room[0]);
}

FRAME void step_handler(int number)
{
	descend(route_in_signal);
}

FRAME void send_signal(long route)
{
	route_in_signal = route;
	raise(SIGUSR1);
}

FRAME void use_library(const char *path, long route)
{
	pthread_mutex_lock(&loader_lock);
	void *library = dlopen(path, RTLD_NOW);
	void (**relay)(void (*)(long), long) = library ? dlsym(library, "relay") : NULL;

	pthread_mutex_unlock(&loader_lock);
	if (!relay)
		abort();
	(*relay)(descend, route);
	pthread_mutex_lock(&loader_lock);
	dlclose(library);
	pthread_mutex_unlock(&loader_lock);
}

FRAME void step_fork(long route)
{
	int status = 1;

	pthread_mutex_lock(&loader_lock);
	pid_t child = fork();

	pthread_mutex_unlock(&loader_lock);
	if (child == 0) {
		descend(route);
		_exit(0);
	}
	if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || status)
		abort();
}

FRAME void descend(long route)
{
	static void (*const steps[])(long) = { NULL,	    step_plain, step_sized, step_aligned,
					       send_signal, NULL,	NULL,	    step_fork };
	int step = route % 8;

	if (steps[step]) {
		steps[step](route / 8);
	} else if (step) {
		use_library(arguments[step - 1], route / 8);
	} else {
		lseek(seek_fd, whole_route, SEEK_SET);
		dprintf(log_fd, "%d %ld\n", gettid(), whole_route);
	}
}

FRAME void *follow_routes(void *seed_pointer)
{
	unsigned int *seed = seed_pointer;

	for (int i = 0; i < ROUTES; i++) {
		whole_route = 0;
		for (int steps = 1 + rand_r(seed) % MAX_STEPS; steps; steps--)
			whole_route =
				8 * whole_route + (rand_r(seed) % 25 ? 1 + rand_r(seed) % 6 : 7);
		descend(whole_route);
	}
	return NULL;
}

FRAME void on_timer(int number)
{
	getppid();
}

FRAME void *exec_again(void *unused)
{
	char seed[24], execs[24];

	snprintf(seed, sizeof(seed), "%ld", atol(arguments[1]) + THREADS);
	snprintf(execs, sizeof(execs), "%ld", atol(arguments[2]) - 1);
	arguments[1] = seed;
	arguments[2] = execs;
	execv(arguments[0], arguments);
	abort();
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];
	unsigned int seeds[THREADS];

	if (argc != 6)
		return 2;
	arguments = argv;
	log_fd = open(argv[3], O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	seek_fd = memfd_create("seek", MFD_CLOEXEC);
	sigaction(SIGUSR1,
		  &(struct sigaction){ .sa_handler = step_handler, .sa_flags = SA_NODEFER }, NULL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_timer, .sa_flags = SA_RESTART },
		  NULL);

	/* The timer is for the other threads, which inherit the mask that we have at first. */
	sigset_t alarm_only;

	sigemptyset(&alarm_only);
	sigaddset(&alarm_only, SIGALRM);
	pthread_sigmask(SIG_UNBLOCK, &alarm_only, NULL);
	for (int i = 0; i < THREADS; i++) {
		seeds[i] = atol(argv[1]) + i;
		pthread_create(&threads[i], NULL, follow_routes, &seeds[i]);
	}
	pthread_sigmask(SIG_BLOCK, &alarm_only, NULL);
	ualarm(500, 500);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	ualarm(0, 0);
	if (atol(argv[2]) > 0) {
		pthread_create(&threads[0], NULL, exec_again, NULL);
		pause();
	}
	return 0;
}
