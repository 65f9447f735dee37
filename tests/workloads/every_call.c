/*
 * Makes every syscall of x86-64 or, built with -m32, of i386, under a seccomp filter that lets
 * none of them run. It needs no C library.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>

#define ENOSYS 38
#define PR_SET_SECCOMP 22
#define PR_SET_NO_NEW_PRIVS 38
#define REAL_EXIT 42

#ifdef __i386__
#define PRCTL 172
#define EXIT_GROUP 252
#define RUNS_ANYWAY(number) 0
#else
#define PRCTL 157
#define EXIT_GROUP 231
#define RUNS_ANYWAY(number) ((number) == 335 || (number) == 336) /* the uprobe calls */
#endif

static long call(long number, long a, long b, long c)
{
#if defined(__i386__)
	__asm__ volatile("int $0x80"
			 : "+a"(number)
			 : "b"(a), "c"(b), "d"(c), "S"(0), "D"(0)
			 : "memory");
#elif defined(__x86_64__)
	__asm__ volatile("xor %%r10, %%r10; xor %%r8, %%r8; syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c)
			 : "rcx", "r8", "r10", "r11", "memory");
#endif
	return number;
}

void _start(void)
{
	static struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, __builtin_offsetof(struct seccomp_data, args)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, REAL_EXIT, 1, 0),
		BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | ENOSYS),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};
	static struct sock_fprog program = { 4, code };

	if (call(PRCTL, PR_SET_NO_NEW_PRIVS, 1, 0) ||
	    call(PRCTL, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, (long)&program))
		call(EXIT_GROUP, 1, 0, 0);
	for (long number = 0; number != 512; number++)
		if (!RUNS_ANYWAY(number))
			call(number, 0, 0, 0);
	call(EXIT_GROUP, REAL_EXIT, 0, 0);
}
