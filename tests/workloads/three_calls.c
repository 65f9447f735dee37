/*
 * Calls getppid 50 times, three functions deep. With arguments, it first waits: it prints a line
 * and reads one.
 */
#include <stdio.h>
#include <unistd.h>

#ifndef INNER
#define INNER inner
#endif

static inline __attribute__((always_inline)) int inlined(void)
{
	return getppid(); /* the call in inlined */
}

static __attribute__((noinline)) int INNER(void)
{
	return inlined() + 1; /* the call in inner */
}

static __attribute__((noinline)) int outer(void)
{
	return INNER() + 1;
}

int main(int argc, char **argv)
{
	if (argc > 1 && (puts("ready") < 0 || fflush(stdout) || getchar() == EOF))
		return 1;
	for (int i = 0; i < 50; i++)
		outer();
	return 0;
}
