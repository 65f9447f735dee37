/* Calls getppid from code that it writes at 0x70000000, creates the file argv[1], and sleeps. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
/* push %rbp; mov %rsp, %rbp; mov $110, %eax; syscall; pop %rbp; ret */
static const char code[] = "\x55\x48\x89\xe5\xb8\x6e\x00\x00\x00\x0f\x05\x5d\xc3";
#else
/* stp x29, x30, [sp, -16]!; mov x29, sp; mov x8, 173; svc 0; ldp x29, x30, [sp], 16; ret */
static const unsigned code[] = { 0xa9bf7bfd, 0x910003fd, 0xd28015a8,
				 0xd4000001, 0xa8c17bfd, 0xd65f03c0 };
#endif

int main(int argc, char **argv)
{
	char *page = mmap((void *)0x70000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

	if (page == MAP_FAILED)
		return 1;
	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	for (int i = 0; i < 10; i++)
		((void (*)(void))page)();
	close(creat(argv[1], 0666));
	pause();
	return 0;
}
