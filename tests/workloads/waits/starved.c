/* Computes for a given CPU time in milliseconds, or reads a mapped file that is not in memory. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static NOINLINE void compute(long ms)
{
	while (clock() < ms * (CLOCKS_PER_SEC / 1000))
		for (volatile int i = 0; i < 200000; i++)
			;
}

static NOINLINE int look_up(const char *path)
{
	int fd = open(path, O_RDONLY);
	off_t size = lseek(fd, 0, SEEK_END);
	char *index = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
	int sum = 0;

	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	madvise(index, size, MADV_RANDOM);
	for (off_t at = 0; at < size; at += 4096)
		sum += index[at];
	return sum;
}

int main(int argc, char **argv)
{
	if (*argv[1] == '/')
		return look_up(argv[1]) != 0;
	compute(strtol(argv[1], NULL, 10));
	return 0;
}
