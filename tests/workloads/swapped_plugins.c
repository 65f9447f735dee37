/* Sleeps inside two builds of plugin.c in turn, which get one address. Usage: FIRST OTHER */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

static void nap(long microseconds)
{
	usleep(microseconds);
}

static inline __attribute__((always_inline)) void use(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*const *relay)(void (*)(long), long) = library ? dlsym(library, "relay") : NULL;

	if (!relay)
		exit(1);
	for (int i = 0; i < 12; i++)
		(*relay)(nap, 11000);
	dlclose(library);
}

static __attribute__((noinline)) void use_first(const char *path)
{
	use(path);
}

static __attribute__((noinline)) void use_other(const char *path)
{
	use(path);
}

int main(int argc, char **argv)
{
	for (int i = 0; i < 4 && argc == 3; i++) {
		use_first(argv[1]);
		use_other(argv[2]);
	}
	return 0;
}
