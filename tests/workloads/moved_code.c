/*
 * moved_code FIRST OTHER: maps the two files, which are builds of this one with -DNAME. It calls
 * the first's function, has mremap put the other at its address, and calls that; and then again
 * at an address of the kernel's choosing.
 */
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef NAME
void NAME(pid_t (*call)(void))
{
	call();
}
#else
#define SIZE 65536

static char *map(const char *path)
{
	return mmap(NULL, SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(path, O_RDONLY), 0);
}

static __attribute__((noinline)) void enter(const char *file)
{
	for (int i = 0; i < 20; i++) {
		((void (*)(pid_t(*)(void)))(file + ((const Elf64_Ehdr *)file)->e_entry))(getppid);
		usleep(2000);
	}
}

int main(int argc, char **argv)
{
	char *first = map(argv[1]);
	char *other = map(argv[2]);

	enter(first);
	enter(mremap(other, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, first));
	enter(mremap(first, SIZE, 1024 * SIZE, MREMAP_MAYMOVE));
	return 0;
}
#endif
