/* stacks CASE [ARGUMENT...]: stacks that other tracers get wrong. Each ends in getppid. */
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
#define LINK(name, next)      \
	FRAME void name(void) \
	{                     \
		next();       \
	}

/* Each case runs cold, then again when the recorder has had time to teach the kernel. */
#define ROUNDS 3
#define REPEATS 100
#define PAUSE_US 10000

static char **arguments;
static volatile int sixteen = 16;

FRAME void probe(void)
{
	getppid();
}

/* clang-format off */
LINK(f10, getppid) LINK(f9, f10) LINK(f8, f9) LINK(f7, f8) LINK(f6, f7)
LINK(f5, f6) LINK(f4, f5) LINK(f3, f4) LINK(f2, f3) LINK(f1, f2)
	/* clang-format on */

	FRAME void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		getppid();
}

FRAME void deep(void)
{
	recurse(atoi(arguments[0]));
}

void zero(unsigned int path, int depth);
void one(unsigned int path, int depth);

#define BRANCH(name)                                                   \
	FRAME void name(unsigned int path, int depth)                  \
	{                                                              \
		if (depth == 1)                                        \
			getppid();                                     \
		else                                                   \
			(path & 1 ? one : zero)(path >> 1, depth - 1); \
	}

BRANCH(zero)
BRANCH(one)

FRAME void tree(void)
{
	for (unsigned int path = 0; path < 65536; path++)
		(path & 1 ? one : zero)(path >> 1, 16);
}

/* Twenty functions, so that twenty rules must be learnt. */
#define BULKY(name, next)                    \
	FRAME void name(void)                \
	{                                    \
		volatile char locals[16384]; \
		locals[0] = 0;               \
		next();                      \
		(void)locals[0];             \
	}
#define BULKY4(name, next) \
	BULKY(name##d, next) BULKY(name##c, name##d) BULKY(name##b, name##c) BULKY(name##a, name##b)

/* clang-format off */
BULKY4(big5, getppid) BULKY4(big4, big5a) BULKY4(big3, big4a) BULKY4(big2, big3a) BULKY4(big1, big2a)
	/* clang-format on */

	static volatile sig_atomic_t handled;

FRAME void handler(int number)
{
	getppid();
	handled = 1;
}

FRAME void interrupted(void)
{
	handled = 0;
	ualarm(200, 0);
	while (!handled)
		;
}

FRAME void signalled(void)
{
	static char other_stack[65536];

	if (arguments[0])
		sigaltstack(&(stack_t){ other_stack, 0, sizeof(other_stack) }, NULL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	kill(getpid(), SIGALRM);
}

FRAME void preempted(void)
{
	signal(SIGALRM, handler);
	interrupted();
}

FRAME void vforks(void)
{
	if (vfork() == 0) { /* NOLINT(*vfork*,*Vfork*): that is the case */
		probe();    /* NOLINT(*Vfork*) */
		_exit(0);
	}
	wait(NULL);
}

FRAME void use(volatile char *memory)
{
	memory[0] = 0;
	probe();
}

FRAME void sized_late(void)
{
	char array[sixteen * (1 + rand() % 9)];

	use(array);
}

FRAME void aligned(void)
{
	_Alignas(256) char array[256];

	use(array);
}

/* gcc gives this one a frame that only a DWARF expression describes. */
FRAME void aligned_and_sized(void)
{
	_Alignas(256) char array[256];
	char late[sixteen];

	use(array);
	use(late);
}

/* The last level takes as much as puts the leaf at the same address, whatever the depth. */
FRAME void share(int depth, char *floor, long mark)
{
	char here;
	volatile char *room = alloca(depth > 1 ? sixteen : &here - floor);

	room[0] = 0;
	if (depth > 1)
		share(depth - 1, floor, mark);
	else
		syscall(SYS_getppid, mark, room);
}

FRAME void depths(void)
{
	for (int depth = 1; depth <= 6; depth++)
		share(depth, (char *)__builtin_frame_address(0) - 2048, depth);
}

FRAME void *load(const char *path, long mark)
{
	void *library = dlopen(path, RTLD_LAZY);
	void (*enter)(long) = library ? (void (*)(long))dlsym(library, "enter") : NULL;

	if (!enter)
		exit(1);
	enter(mark);
	enter(mark);
	dlclose(library);
	return enter;
}

FRAME void libraries(void)
{
	if (load(arguments[0], 1) != load(arguments[1], 2))
		exit(3);
}

FRAME void library(void)
{
	load(arguments[0], 1);
}

FRAME void *exec_chain(void *self)
{
	execl(self, self, "chain", NULL);
	exit(1);
}

FRAME void thread_exec(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, exec_chain, arguments[-2]);
	pause();
}

static const struct {
	const char *name;
	void (*run)(void);
	int repeats; /* 0 for one cold run alone */
} cases[] = {
	{ "chain", f1, REPEATS },
	{ "deep", deep, REPEATS },
	{ "tree", tree },
	{ "bulky", big1a, REPEATS },
	{ "signalled", signalled, REPEATS },
	{ "preempted", preempted, REPEATS },
	{ "vforks", vforks, REPEATS },
	{ "sized_late", sized_late, REPEATS },
	{ "aligned", aligned, REPEATS },
	{ "aligned_and_sized", aligned_and_sized, REPEATS },
	{ "depths", depths, REPEATS },
	{ "library", library },
	{ "libraries", libraries, REPEATS },
	{ "thread_exec", thread_exec },
};

int main(int argc, char **argv)
{
	arguments = argv + 2;
	for (size_t i = 0; argc > 1 && i < sizeof(cases) / sizeof(*cases); i++) {
		if (strcmp(argv[1], cases[i].name) != 0)
			continue;
		if (!cases[i].repeats)
			cases[i].run();
		for (int n = 0; n < ROUNDS * cases[i].repeats; n++) {
			cases[i].run();
			if (n < 10 || n % REPEATS == 0)
				usleep(PAUSE_US);
		}
		return 0;
	}
	return 2;
}
