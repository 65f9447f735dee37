/* Each mode has one planted cause among decoys. Usage: MODE [PORT] */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SEEN __attribute__((noinline))

static struct sockaddr_in address;

static SEEN void make_routine_failures(void)
{
	int ends[2];
	char text[64];

	if (pipe2(ends, O_NONBLOCK) < 0)
		exit(2);
	for (int i = 0; i < 3000; i++)
		if (read(ends[0], text, 1) >= 0 || readlink("/usr", text, 1) >= 0 ||
		    isatty(ends[0]))
			exit(2);
	for (int i = 0; i < 100; i++) {
		snprintf(text, sizeof(text), "/nowhere/%d/passwd", i);
		open(text, O_RDONLY);
	}
	close(open("/etc/passwd", O_RDONLY));
}

static SEEN void load_settings(void)
{
	if (fopen("/etc/troubles/settings.toml", "re"))
		exit(2);
}

static SEEN int reach_server(int flags)
{
	int fd = socket(AF_INET, SOCK_STREAM | flags, 0);
	int error;

	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0) {
		poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, -1);
		getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) });
	}
	return fd;
}

static SEEN void *heartbeat(void *unused)
{
	for (;;)
		usleep(100000);
	return unused;
}

static SEEN void *await_orders(void *unused)
{
	sem_t orders;

	sem_init(&orders, 0, 0);
	sem_wait(&orders);
	return unused;
}

static SEEN void ask_server(void)
{
	int fd = reach_server(0);
	char reply[256];

	dprintf(fd, "GET / HTTP/1.1\r\n\r\n");
	if (read(fd, reply, sizeof(reply)) <= 0)
		exit(2);
}

/* Nothing is ever sent back, and nothing waits for that. */
static SEEN void ship_logs(void)
{
	int fd = reach_server(0);

	for (int i = 0; i < 5; i++) {
		dprintf(fd, "log line");
		poll(&(struct pollfd){ -1, 0, 0 }, 1, 60);
	}
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	pthread_t thread;

	address = (struct sockaddr_in){ .sin_family = AF_INET,
					.sin_port = htons(argc > 2 ? atoi(argv[2]) : 0),
					.sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	if (!strcmp(mode, "fail")) {
		load_settings();
		close(reach_server(SOCK_NONBLOCK));
		make_routine_failures();
		return 0;
	}
	for (int i = 0; i < 3; i++)
		pthread_create(&thread, NULL, heartbeat, NULL);
	pthread_create(&thread, NULL, await_orders, NULL);
	if (!strcmp(mode, "ask"))
		ask_server();
	else if (!strcmp(mode, "ship"))
		ship_logs();
	else
		pthread_join(thread, NULL);
	return 0;
}
