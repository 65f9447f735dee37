/* A library for stacks.c and stress.c. NAME and FRAME_BYTES make builds that unwind differently. */
#include <sys/syscall.h>
#include <unistd.h>

#ifndef NAME
#define NAME first
#define FRAME_BYTES 24
#endif

#define JOIN(a, b) a##b
#define NAMED(prefix, suffix) JOIN(prefix, suffix)

__attribute__((noinline)) void NAMED(NAME, _inner)(long mark)
{
	volatile char frame[FRAME_BYTES];

	frame[0] = 0;
	syscall(SYS_getppid, mark + frame[0]);
}

void enter(long mark)
{
	NAMED(NAME, _inner)(mark);
}

__attribute__((noinline)) void NAMED(NAME, _relay)(void (*next)(long), long route)
{
	volatile char frame[FRAME_BYTES];

	frame[0] = 0;
	next(route + frame[0]);
}

void (*const relay)(void (*)(long), long) = NAMED(NAME, _relay);

__attribute__((constructor)) static void on_load(void)
{
	getpgrp();
}
