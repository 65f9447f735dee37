/* A program before and, with -DWORSE, after a change that hurt it in three ways. */
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

#ifdef WORSE
#define POLLS 3000
#define PAUSE_NS 400000000
#else
#define POLLS 1000
#define PAUSE_NS 1000000
#endif

static NOINLINE void steady(void)
{
	for (int i = 0; i < 500; i++)
		getuid();
}

static NOINLINE void poll_parent(void)
{
	for (int i = 0; i < POLLS; i++)
		getppid();
}

static NOINLINE void back_off(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = PAUSE_NS }, NULL);
}

#ifdef WORSE
static NOINLINE void look_for_plugin(void)
{
	(void)!access("/nonexistent/plugin.so", R_OK);
}
#endif

int main(void)
{
#ifdef WORSE
	look_for_plugin();
#endif
	steady();
	poll_parent();
	back_off();
	return 0;
}
