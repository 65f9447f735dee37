/*
 * One thread waits in every way that there is, while another keeps the only CPU busy, so that the
 * interrupts land on that one. It takes a file or a disk that allows direct reads.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define ROUNDS 20
#define PAUSE_US 3000

static int sockets[2];
static int pipe_ends[2];
static char byte;

static void check(long result, const char *what)
{
	if (result < 0) {
		perror(what);
		exit(1);
	}
}

/* It is often in a socket call, as the sender of a packet would be. */
static void *stay_busy(void *unused)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	pthread_setname_np(pthread_self(), "busy");
	setpriority(PRIO_PROCESS, gettid(), 19);
	while (recv(fd, &byte, 1, MSG_DONTWAIT) < 0)
		for (volatile int i = 0; i < 20000; i++)
			;
	return NULL;
}

static NOINLINE void send_packet(void)
{
	check(write(sockets[0], "x", 1), "send");
}

static NOINLINE void fill_pipe(void)
{
	check(write(pipe_ends[1], "x", 1), "write");
}

static void *send_all(void *unused)
{
	pthread_setname_np(pthread_self(), "sender");
	for (int i = 0; i < 2 * ROUNDS; i++) {
		usleep(PAUSE_US);
		(i < ROUNDS ? send_packet : fill_pipe)();
	}
	usleep(PAUSE_US);
	return NULL;
}

static void connect_sockets(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	socklen_t size = sizeof(address);

	check(unshare(CLONE_NEWNET), "unshare");

	int listener = socket(AF_INET, SOCK_STREAM, 0);

	check(ioctl(listener, SIOCSIFFLAGS, &loopback), "bring up lo");
	check(bind(listener, (void *)&address, size), "bind");
	listen(listener, 1);
	getsockname(listener, (void *)&address, &size);
	sockets[0] = socket(AF_INET, SOCK_STREAM, 0);
	check(connect(sockets[0], (void *)&address, size), "connect");
	sockets[1] = accept(listener, NULL, NULL);
}

static NOINLINE void await_timers(void)
{
	/* A socket's timeout runs in a softirq, and a sleep's in the interrupt itself. */
	struct timeval timeout = { .tv_usec = PAUSE_US };

	setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	for (int i = 0; i < ROUNDS; i++) {
		usleep(PAUSE_US);
		recv(sockets[0], &byte, 1, 0);
	}
}

static NOINLINE void await_disk(int fd)
{
	static char block[1 << 20] __attribute__((aligned(4096)));

	for (int i = 0; i < ROUNDS; i++)
		check(pread(fd, block, sizeof(block), 0), "read the disk");
}

static NOINLINE void await_packets(void)
{
	for (int i = 0; i < ROUNDS; i++)
		check(read(sockets[1], &byte, 1), "receive");
}

static NOINLINE void await_pipe(void)
{
	for (int i = 0; i < ROUNDS; i++)
		check(read(pipe_ends[0], &byte, 1), "read");
}

static NOINLINE void await_child(void)
{
	if (!fork()) {
		usleep(50 * PAUSE_US);
		_exit(0);
	}
	wait(NULL);
}

int main(int argc, char **argv)
{
	int disk = open(argv[1], O_RDONLY | O_DIRECT);
	pthread_t busy, sender;
	cpu_set_t one = {};

	check(disk, argv[1]);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	connect_sockets();
	check(pipe(pipe_ends), "pipe");
	pthread_create(&busy, NULL, stay_busy, NULL);
	await_timers();
	/* The disk's interrupt may be tied to any CPU, so each gets its turn. */
	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN) && cpu < 8; cpu++) {
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		pthread_setaffinity_np(busy, sizeof(one), &one);
		await_disk(disk);
	}
	pthread_create(&sender, NULL, send_all, NULL);
	await_packets();
	await_pipe();
	await_child();
	return 0;
}
