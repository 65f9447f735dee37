#include "binary/worker.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/numbers.h"
#include "base/own_memory.h"
#include "base/scoped.h"

/* bpf/scope.h knows our children by this name, and never traces them. */
#define WORKER_NAME "callboard-work"
#define NOBODY 65534
#define DEATH_WAIT_MS 100 /* one that takes longer is stuck in the kernel */

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(MESSAGE_FDS * sizeof(int))];
};

void cleanup_message_fds(struct message_fds *fds)
{
	while (fds->count)
		cleanup_fd(&fds->items[--fds->count]);
}

bool message_send(int socket, const void *bytes, size_t size, const struct message_fds *fds)
{
	size_t fd_bytes = fds ? fds->count * sizeof(int) : 0;
	union control control = { .bytes = {} };
	struct msghdr message = { .msg_iov = &(struct iovec){ (void *)bytes, size },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = fd_bytes ? CMSG_SPACE(fd_bytes) : 0 };

	control.header.cmsg_len = CMSG_LEN(fd_bytes);
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	if (fd_bytes)
		memcpy(CMSG_DATA(&control.header), fds->items, fd_bytes);
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == (ssize_t)size;
}

size_t message_receive(int socket, void *bytes, size_t capacity, struct message_fds *fds)
{
	union control control = { .bytes = {} };
	struct msghdr message = { .msg_iov = &(struct iovec){ bytes, capacity },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = fds ? CMSG_LEN(sizeof(fds->items)) : 0 };
	ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));

	if (fds && size > 0 && message.msg_controllen && control.header.cmsg_type == SCM_RIGHTS) {
		fds->count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(fds->items, CMSG_DATA(&control.header), fds->count * sizeof(int));
	}
	return size > 0 ? size : 0;
}

/* libdw calls exit() when it has no memory. The program's handlers and buffers are not ours. */
static void leave_at_once(void)
{
	_exit(1);
}

/* Lets go of all that the child has inherited. Only SIGKILL and its own alarm can end it. */
static void detach(int socket)
{
	sigset_t signals;

	sigfillset(&signals);
	sigdelset(&signals, SIGALRM);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	signal(SIGALRM, SIG_DFL);
	atexit(leave_at_once);
	setpgid(0, 0);
	if (socket)
		syscall(SYS_close_range, 0, socket - 1, 0);
	syscall(SYS_close_range, socket + 1, ~0U, 0);
}

static bool drop_privileges(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	/* Each of these fails where we are not root, or where that user does not exist. */
	(void)!setgroups(0, NULL);
	(void)!setresgid(NOBODY, NOBODY, NOBODY);
	(void)!setresuid(NOBODY, NOBODY, NOBODY);
	return syscall(SYS_capset, &header, none) == 0 &&
	       prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0;
}

/* The limit counts what the worker has inherited, too. Mappings of files are free. */
static void limit_memory(uint64_t more_bytes)
{
	rlim_t bytes = own_memory().data_bytes + more_bytes;

	if (bytes > more_bytes)
		setrlimit(RLIMIT_DATA, &(struct rlimit){ bytes, bytes });
}

bool worker_confine(uint64_t more_memory_bytes)
{
	limit_memory(more_memory_bytes);
	return drop_privileges();
}

bool worker_start(struct worker *worker, void (*serve)(int socket, const void *context),
		  const void *context)
{
	char our_name[16] = "";
	int sockets[2];

	if (worker->is_running)
		return true;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
		return false;

	scoped(fd) int ours = sockets[0];
	scoped(fd) int theirs = sockets[1];

	/* Another user of its uid could stop it. */
	setsockopt(ours, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ 1 }, sizeof(struct timeval));
	/* It must have its name from its first instruction on. */
	prctl(PR_GET_NAME, our_name);
	prctl(PR_SET_NAME, WORKER_NAME);

	pid_t pid = fork();

	if (pid == 0) {
		detach(theirs);
		serve(theirs, context);
		_exit(0);
	}
	prctl(PR_SET_NAME, our_name);

	int pidfd = pid > 0 ? syscall(SYS_pidfd_open, pid, 0) : -1;

	if (pidfd >= 0)
		*worker = (struct worker){ true, move_fd(ours), pidfd };
	return worker->is_running;
}

void worker_stop(struct worker *worker)
{
	if (!worker->is_running)
		return;
	syscall(SYS_pidfd_send_signal, worker->pidfd, SIGKILL, NULL, 0);
	TEMP_FAILURE_RETRY(poll(&(struct pollfd){ worker->pidfd, POLLIN }, 1, DEATH_WAIT_MS));
	waitid(P_PIDFD, worker->pidfd, &(siginfo_t){}, WEXITED | WNOHANG);
	close(worker->pidfd);
	close(worker->socket);
	*worker = (struct worker){};
}

size_t worker_receive(struct worker *worker, void *bytes, size_t capacity, struct message_fds *fds,
		      uint64_t timeout_ns)
{
	struct pollfd ready = { worker->socket, POLLIN };
	size_t size = 0;

	if (worker->is_running && TEMP_FAILURE_RETRY(poll(&ready, 1, timeout_ns / NS_PER_MS)) > 0)
		size = message_receive(worker->socket, bytes, capacity, fds);
	if (!size)
		worker_stop(worker);
	return size;
}
