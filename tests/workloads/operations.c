/*
 * operations SCENE: io_uring's and aio's operations of each kind, in the current folder.
 * operations ring|syscall COUNT: that many reads.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <liburing.h>
#include <linux/aio_abi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SCENE __attribute__((noinline)) static void

static struct io_uring ring;
static char buffer[4096];

static void require(int holds)
{
	if (!holds)
		abort();
}

static struct io_uring_sqe *next(void)
{
	return io_uring_get_sqe(&ring);
}

/* Submits, and returns the result of the last of `count` completions. */
static int finish(int count)
{
	struct io_uring_cqe *cqe;
	int result = 0;

	io_uring_submit(&ring);
	while (count--) {
		require(io_uring_wait_cqe(&ring, &cqe) == 0);
		result = cqe->res;
		io_uring_cqe_seen(&ring, cqe);
	}
	return result;
}

static int create(const char *name)
{
	return open(name, O_RDWR | O_CREAT | O_TRUNC, 0600);
}

/* All have user_data 0, as in many programs. */
SCENE linked(void)
{
	int fd = create("journal");
	struct io_uring_sqe *sqe = next();

	io_uring_prep_write(sqe, fd, buffer, 100, 0);
	sqe->flags |= IOSQE_IO_LINK;
	io_uring_prep_fsync(next(), fd, 0);
	finish(2);

	sqe = next();
	io_uring_prep_read(sqe, 999, buffer, 1, 0);
	sqe->flags |= IOSQE_IO_LINK;
	io_uring_prep_read(next(), fd, buffer, 1, 0);
	finish(2);
}

/* The second read is of the file that the open puts into the slot, and not of the one there now. */
SCENE fixed(void)
{
	int fds[] = { -1, create("registered") };

	require(write(fds[1], buffer, 7) == 7 && write(create("opened"), buffer, 9) == 9);
	require(io_uring_register_files(&ring, fds, 2) == 0);
	close(fds[1]);
	for (int round = 0; round < 2; round++) {
		struct io_uring_sqe *sqe = next();

		if (round) {
			io_uring_prep_openat_direct(sqe, AT_FDCWD, "opened", O_RDONLY, 0, 1);
			sqe->flags |= IOSQE_IO_LINK;
			sqe = next();
		}
		io_uring_prep_read(sqe, 1, buffer, 100, 0);
		sqe->flags |= IOSQE_FIXED_FILE;
		finish(1 + round);
	}
}

SCENE paths(void)
{
	struct statx status;

	io_uring_prep_statx(next(), AT_FDCWD, "/no/such/file", 0, STATX_SIZE, &status);
	finish(1);
}

static int listen_locally(struct sockaddr_in *address)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	*address = (struct sockaddr_in){ AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	require(!bind(fd, address, sizeof(*address)) && !listen(fd, 8) &&
		!getsockname(fd, address, &(socklen_t){ sizeof(*address) }));
	return fd;
}

static int connect_to(const struct sockaddr_in *address)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	require(!connect(fd, address, sizeof(*address)));
	return fd;
}

/* Three connections from one submission, which is still pending at the end. */
SCENE multishot(void)
{
	struct sockaddr_in address;

	io_uring_prep_multishot_accept(next(), listen_locally(&address), NULL, NULL, 0);
	finish(0);
	for (int i = 0; i < 3; i++) {
		io_uring_prep_send_zc(next(), connect_to(&address), buffer, 10, 0, 0);
		finish(3);
	}
}

SCENE silent(void)
{
	struct io_uring_sqe *sqe = next();

	io_uring_prep_write(sqe, create("quiet"), buffer, 5, 0);
	sqe->flags |= IOSQE_CQE_SKIP_SUCCESS | IOSQE_IO_LINK;
	io_uring_prep_nop(next());
	finish(1);
}

/* More completions than their ring holds. */
SCENE overflow(void)
{
	int fd = open("/dev/zero", O_RDONLY);

	for (int i = 1; i <= 40; i++) {
		struct io_uring_sqe *sqe = next();

		io_uring_prep_read(sqe, fd, buffer, i, 0);
		sqe->user_data = i;
		finish(0);
	}
	finish(40);
}

SCENE refused(void)
{
	struct io_uring_sqe *sqe = next();

	io_uring_prep_nop(sqe);
	finish(1);
	sqe = next();
	io_uring_prep_fsync(sqe, 1, 0);
	sqe->flags = 0x80;
	finish(1);
}

/* Waits for an answer from the local port that standard input names. */
SCENE slow_peer(void)
{
	char port[16] = "";

	require(read(STDIN_FILENO, port, sizeof(port) - 1) > 0);

	struct sockaddr_in address = { AF_INET,
				       htons(strtol(port, NULL, 10)),
				       { htonl(INADDR_LOOPBACK) } };

	io_uring_prep_recv(next(), connect_to(&address), buffer, 100, 0);
	require(finish(1) == 4);
}

static aio_context_t context;

static void *collect_two(void *unused)
{
	struct io_event events[2];

	require(syscall(SYS_io_getevents, context, 2, 2, events, NULL) == 2);
	return NULL;
}

/* The kernel takes two of four, and another thread collects them. */
SCENE aio(void)
{
	int fd = create("table");
	struct iocb blocks[4], *list[4];
	pthread_t collector;

	require(syscall(SYS_io_setup, 8, &context) == 0);
	for (int i = 0; i < 4; i++) {
		blocks[i] = (struct iocb){ .aio_lio_opcode = IOCB_CMD_PWRITE,
					   .aio_fildes = i == 2 ? 999 : fd,
					   .aio_buf = (uintptr_t)buffer,
					   .aio_nbytes = 10 + i };
		list[i] = &blocks[i];
	}
	pthread_create(&collector, NULL, collect_two, NULL);
	require(syscall(SYS_io_submit, context, 4, list) == 2);
	pthread_join(collector, NULL);
}

/* `count` reads of one byte: in batches of 32, or one syscall each. */
SCENE read_often(long count, int uses_ring)
{
	int fd = open("/dev/zero", O_RDONLY);

	for (long i = 1; i <= count; i++) {
		if (!uses_ring)
			require(read(fd, buffer, 1) == 1);
		else
			io_uring_prep_read(next(), fd, buffer, 1, 0);
		if (uses_ring && i % 32 == 0)
			finish(32);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenes[] = { { "linked", linked },   { "fixed", fixed },
		       { "paths", paths },     { "multishot", multishot },
		       { "silent", silent },   { "overflow", overflow },
		       { "refused", refused }, { "slow_peer", slow_peer },
		       { "aio", aio } };

	if (argc < 2 || io_uring_queue_init(argc > 2 ? 32 : 8, &ring, 0) < 0)
		return 77;
	if (argc > 2)
		read_often(strtol(argv[2], NULL, 10), !strcmp(argv[1], "ring"));
	for (size_t i = 0; i < sizeof(scenes) / sizeof(*scenes); i++)
		if (!strcmp(argv[1], scenes[i].name))
			scenes[i].run();
	return 0;
}
