/* Calls that other tracers get wrong. The first argument names the case. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define MUST(call)                     \
	({                             \
		long result_ = (call); \
		if (result_ == -1) {   \
			perror(#call); \
			exit(1);       \
		}                      \
		result_;               \
	})

static const char *operand;

/* The operand is a file that holds a path. */
static void untouched(void)
{
	int fd = MUST(open(operand, O_RDONLY));
	const char *path = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 0);

	syscall(SYS_mkdirat, AT_FDCWD, path, 0700);
}

static void int80(void)
{
#ifdef __x86_64__
	long number = 64; /* getppid on i386, semget on x86-64 */

	__asm__ volatile("int $0x80" : "+a"(number) : : "r8", "r9", "r10", "r11", "memory");
#endif
}

static void ignore(int number)
{
}

static void signals(void)
{
	signal(SIGUSR1, ignore);
	for (int i = 0; i != 100; i++)
		raise(SIGUSR1);
}

static void refused(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_mkdirat, 0, 1),
		BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EXDEV),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};

	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code }));
	mkdirat(AT_FDCWD, "refused", 0700);
}

static int create(const char *path)
{
	return MUST(open(path, O_WRONLY | O_CREAT, 0600));
}

/* Each write has its own length. */
static void descriptors(void)
{
	int fd = create("first");

	MUST(write(fd, "secret", 1));

	int copy = MUST(dup(fd));

	close(fd);
	fd = create("second");
	MUST(write(fd, "secret", 2));
	MUST(write(copy, "secret", 3));
	MUST(dup2(fd, copy));
	MUST(write(copy, "secret", 4));
	if (!MUST(fork()))
		_exit(write(fd, "secret", 5) != 5);
	wait(NULL);
	MUST(rename("second", "third"));
	MUST(write(fd, "secret", 6));
}

static void talk(int family, struct sockaddr *address, socklen_t size)
{
	int listener = MUST(socket(family, SOCK_STREAM, 0));
	int client = MUST(socket(family, SOCK_STREAM, 0));
	char byte;

	MUST(bind(listener, address, size));
	MUST(listen(listener, 1));
	MUST(getsockname(listener, address, &size));
	MUST(connect(client, address, size));
	MUST(write(client, "x", 1));
	MUST(read(MUST(accept(listener, NULL, NULL)), &byte, 1));
}

static void sockets(void)
{
	struct sockaddr_in inet = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_un local = { AF_UNIX, "door" };

	talk(AF_INET, (struct sockaddr *)&inet, sizeof(inet));
	talk(AF_UNIX, (struct sockaddr *)&local, sizeof(local));
	printf("%d\n", ntohs(inet.sin_port));
}

static void named(void)
{
	MUST(write(create(operand), "x", 1));
	prctl(PR_SET_NAME, operand);
	getppid();
}

static pthread_mutex_t locks[2] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER };
static pthread_barrier_t barrier;

static NOINLINE void *lock_both(void *first)
{
	pthread_mutex_lock(first);
	pthread_barrier_wait(&barrier);
	pthread_mutex_lock(first == locks ? locks + 1 : locks);
	return NULL;
}

static NOINLINE void deadlock(void)
{
	pthread_t threads[2];

	pthread_barrier_init(&barrier, NULL, 3);
	for (int i = 0; i != 2; i++)
		pthread_create(&threads[i], NULL, lock_both, &locks[i]);
	pthread_barrier_wait(&barrier);
	puts("locked");
	fflush(stdout);
	pthread_join(threads[0], NULL);
}

static void uring(void)
{
	syscall(SYS_io_uring_setup, 4, &(struct io_uring_params){});
}

static void storm(void)
{
	for (long i = atol(operand); i; i--)
		getppid();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		{ "untouched", untouched },
		{ "int80", int80 },
		{ "signals", signals },
		{ "refused", refused },
		{ "descriptors", descriptors },
		{ "sockets", sockets },
		{ "named", named },
		{ "deadlock", deadlock },
		{ "uring", uring },
		{ "storm", storm },
	};

	operand = argv[argc - 1];
	for (size_t i = 0; argc > 1 && i != sizeof(cases) / sizeof(cases[0]); i++)
		if (!strcmp(argv[1], cases[i].name)) {
			cases[i].run();
			return 0;
		}
	return 2;
}
