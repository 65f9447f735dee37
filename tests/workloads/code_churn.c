/* Maps a page of code so many times, as a JIT does. Usage: code_churn COUNT */
#include <stdlib.h>
#include <sys/mman.h>

int main(int argc, char **argv)
{
	for (long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0; count > 0; count--) {
		void *page =
			mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (page == MAP_FAILED || munmap(page, 4096) < 0)
			return 1;
	}
	return 0;
}
