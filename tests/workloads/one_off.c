/* one_off CASE: makes one getppid, on a stack that the kernel has never been taught. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))
#define PAGE_BYTES 4096UL

extern char _init[], etext[];

extern char jit_start[], jit_end[];

#ifdef __aarch64__
#define JIT_CODE "stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16; ret"
#else
#define JIT_CODE ".byte 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3"
#endif
asm(".pushsection .rodata; .balign 4; jit_start: " JIT_CODE "; jit_end: .popsection");

static char **arguments;
static char other_stack[1 << 16];
static int *volatile nowhere;
static void (*volatile nothing)(void);

FRAME void inner(void)
{
	getppid();
}

FRAME void handler(int number)
{
	inner();
	_exit(0);
}

static void handle(int number, int flags)
{
	sigaltstack(&(stack_t){ other_stack, 0, sizeof(other_stack) }, NULL);
	sigaction(number, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
}

FRAME void signalled(void)
{
	handle(SIGUSR1, 0);
	raise(SIGUSR1);
}

FRAME void signalled_with_info(void)
{
	handle(SIGUSR1, SA_SIGINFO);
	raise(SIGUSR1);
}

FRAME void crashes(void)
{
	handle(SIGSEGV, SA_ONSTACK);
	*nowhere = 1;
}

FRAME void calls_null(void)
{
	handle(SIGSEGV, 0);
	nothing();
}

FRAME void calls_null_with_other_stack(void)
{
	handle(SIGSEGV, SA_ONSTACK);
	nothing();
}

FRAME void large(void)
{
	char room[700000];

	asm volatile("" : : "r"(room) : "memory");
	inner();
}

/* Puts a copy of the program's code in its place, as those do who want it on huge pages. */
FRAME void remapped(void)
{
	char *text = (char *)((unsigned long)_init & -PAGE_BYTES);
	size_t size = (etext - text + PAGE_BYTES - 1) & -PAGE_BYTES;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, text, size);
	mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text);
	mprotect(text, size, PROT_READ | PROT_EXEC);
	inner();
	for (int i = 0; arguments[2] && i < 1000; i++) {
		usleep(100);
		getpgrp();
	}
}

/* Runs a copy of a JIT's function, which has a frame and calls its argument, and names it. */
FRAME void jitted(void)
{
	void *code = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[32];

	memcpy(code, jit_start, jit_end - jit_start);
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	dprintf(creat(path, 0600), "%lx %tx made at run time  ", (unsigned long)code,
		jit_end - jit_start);
	__builtin___clear_cache(code, (char *)code + PAGE_BYTES);
	((void (*)(void (*)(void)))code)(inner);
}

/* With a second argument, prints its pid and waits for a line. */
static void await_cue(void)
{
	if (arguments[2] && dprintf(STDOUT_FILENO, "%d\n", getpid()) > 0)
		getchar();
}

FRAME void plain(void)
{
	inner();
	await_cue();
}

FRAME void from_memory(void)
{
	int fd = memfd_create("program", MFD_CLOEXEC);

	sendfile(fd, open(arguments[0], O_RDONLY), NULL, 1 << 30);
	await_cue();
	fexecve(fd, (char *[]){ "program", "plain", arguments[2], NULL }, environ);
}

#define CASE(name)          \
	{                   \
#name, name \
	}

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	CASE(signalled),
	CASE(signalled_with_info),
	CASE(crashes),
	CASE(calls_null),
	CASE(calls_null_with_other_stack),
	CASE(large),
	CASE(remapped),
	CASE(jitted),
	CASE(plain),
	CASE(from_memory),
};

int main(int argc, char **argv)
{
	arguments = argv;
	for (size_t i = 0; argc > 1 && i < sizeof(cases) / sizeof(*cases); i++) {
		if (strcmp(argv[1], cases[i].name) == 0) {
			cases[i].run();
			return 0;
		}
	}
	return 2;
}
