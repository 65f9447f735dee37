/* Makes calls with each kind of structure that `callboard trace` decodes. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/netlink.h>
#include <linux/openat2.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#define MUST(call) ((call) < 0 ? abort() : (void)0)

static char buffer[4096];

static void files(void)
{
	struct open_how how = { O_RDWR | O_CREAT, 0640, RESOLVE_BENEATH };
	int fd = syscall(SYS_openat2, AT_FDCWD, "file", &how, sizeof(how));
	struct iovec out[] = { { "one\n", 4 },
			       { "", 0 },
			       { "\0\1\x1b\xff\"\\ and more than is kept of it", 40 } };
	struct iovec in[] = { { buffer, 2 }, { buffer + 2, 100 }, { buffer + 200, 5 } };
	struct flock lock = { .l_type = F_WRLCK, .l_start = 3, .l_len = 7 };
	off_t offset = 2;

	MUST(writev(fd, out, 3));
	MUST(preadv(fd, in, 3, 0));
	MUST(fstat(fd, &(struct stat){}));
	MUST(stat("/dev/null", &(struct stat){}));
	MUST(statx(AT_FDCWD, "file", 0, STATX_SIZE | STATX_MODE, &(struct statx){}));
	MUST(statfs("/proc", &(struct statfs){}));
	MUST(fcntl(fd, F_SETLK, &lock));
	MUST(fcntl(fd, F_OFD_GETLK, &lock));
	MUST(futimens(fd, (struct timespec[]){ { 5, 6 }, { 0, UTIME_OMIT } }));
	MUST(sendfile(open("/dev/null", O_WRONLY), fd, &offset, 4));
	MUST(readlink("/proc/self/cwd", buffer, sizeof(buffer)));
	MUST(syscall(SYS_getcwd, buffer, sizeof(buffer)));
}

static void readiness(void)
{
	int ends[2], epoll = epoll_create1(0), count;
	struct epoll_event events[4];
	fd_set readable, writable;
	sigset_t mask;

	MUST(pipe2(ends, O_CLOEXEC));
	MUST(write(ends[1], "abc", 3));
	MUST(ioctl(ends[0], FIONREAD, &count));
	MUST(ioctl(ends[0], FIONBIO, &count));
	sigemptyset(&mask);
	sigaddset(&mask, SIGHUP);

	struct pollfd polled[] = { { ends[0], POLLIN | POLLPRI }, { -1 }, { ends[1], POLLIN } };

	MUST(poll(polled, 3, 10));
	MUST(ppoll(polled + 2, 1, &(struct timespec){ 0, 1000 }, &mask));
	FD_ZERO(&readable);
	FD_SET(ends[0], &readable);
	FD_SET(ends[1], &readable);
	writable = readable;
	MUST(pselect(ends[1] + 1, &readable, &writable, NULL, &(struct timespec){ 3 }, &mask));
	MUST(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0],
		       &(struct epoll_event){ EPOLLIN | EPOLLET, { .u64 = 1ULL << 40 | 7 } }));
	MUST(epoll_wait(epoll, events, 4, 10));
}

static void messages(void)
{
	char control[CMSG_SPACE(2 * sizeof(int))] __attribute__((aligned(8))) = {};
	struct iovec part = { "hello", 5 }, room = { buffer, 64 };
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	int pair[2];

	MUST(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
	MUST(setsockopt(pair[1], SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)));
	*header = (struct cmsghdr){ CMSG_LEN(2 * sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(header), (int[]){ 3, 0 }, 2 * sizeof(int));
	MUST(sendmsg(pair[0], &message, MSG_NOSIGNAL));
	MUST(recvmsg(pair[1],
		     &(struct msghdr){ .msg_iov = &room,
				       .msg_iovlen = 1,
				       .msg_control = buffer + 64,
				       .msg_controllen = 200 },
		     0));

	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } }, from[2];
	socklen_t length = sizeof(address);
	int udp = socket(AF_INET, SOCK_DGRAM, 0);

	MUST(bind(udp, (void *)&address, length));
	MUST(getsockname(udp, (void *)&address, &length));

	struct mmsghdr sent[] = { { { &address, length, &part, 1 } },
				  { { &address, length, &part, 1 } } };
	struct mmsghdr got[] = { { { &from[0], length, &room, 1 } },
				 { { &from[1], length, &room, 1 } } };

	MUST(sendmmsg(udp, sent, 2, 0));
	MUST(recvmmsg(udp, got, 2, 0, NULL));
}

static void sockets(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t length = sizeof(address);

	MUST(bind(listener, (void *)&address, length));
	MUST(listen(listener, 1));
	MUST(getsockname(listener, (void *)&address, &length));
	MUST(connect(client, (void *)&address, length));
	MUST(accept4(listener, (void *)buffer, &(socklen_t){ 100 }, SOCK_CLOEXEC));
	MUST(setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 9 }, 8));
	MUST(getsockopt(client, SOL_SOCKET, SO_TYPE, buffer, &(socklen_t){ 4 }));
	MUST(getsockopt(client, SOL_SOCKET, SO_ERROR, buffer, &(socklen_t){ 4 }));
	MUST(sendto(client, "x", 1, 0, NULL, 0));

	int local = socket(AF_UNIX, SOCK_STREAM, 0);

	MUST(bind(local, (void *)&(struct sockaddr_un){ AF_UNIX, "door" },
		  sizeof(struct sockaddr_un)));
	MUST(listen(local, 1));
	MUST(getsockopt(local, SOL_SOCKET, SO_PEERCRED, buffer, &(socklen_t){ 12 }));
	MUST(bind(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE),
		  (void *)&(struct sockaddr_nl){ AF_NETLINK }, sizeof(struct sockaddr_nl)));
}

static void on_signal(int number)
{
}

static void signals(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART | SA_NODEFER };
	sigset_t set;

	sigfillset(&action.sa_mask);
	MUST(sigaction(SIGUSR1, &action, &action));
	MUST(sigaltstack(&(stack_t){ malloc(65536), 0, 65536 }, &(stack_t){}));
	MUST(sigqueue(getpid(), SIGUSR1, (union sigval){ .sival_ptr = (void *)42 }));
	sigemptyset(&set);
	sigaddset(&set, SIGUSR2);
	sigaddset(&set, SIGRTMIN + 1);
	MUST(sigprocmask(SIG_BLOCK, &set, &action.sa_mask));
	MUST(raise(SIGUSR2));
	MUST(sigtimedwait(&set, &(siginfo_t){}, &(struct timespec){ 1, 5 }));
}

static void *do_nothing(void *unused)
{
	return NULL;
}

static void processes(void)
{
	pthread_t thread;
	cpu_set_t cpus;
	int status;

	MUST(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 4096 }));
	MUST(getrlimit(RLIMIT_AS, &(struct rlimit){}));
	if (!fork())
		_exit(3);
	MUST(wait4(-1, &status, 0, &(struct rusage){}));
	if (!fork())
		raise(SIGKILL);
	MUST(waitid(P_ALL, 0, &(siginfo_t){}, WEXITED | WNOWAIT));
	MUST(wait(&status));
	pthread_create(&thread, NULL, do_nothing, NULL);
	pthread_join(thread, NULL);
	MUST(sched_getaffinity(0, sizeof(cpus), &cpus));
	MUST(prctl(PR_SET_NAME, "shapes"));
	MUST(prctl(PR_GET_NAME, buffer));
	MUST(getresuid((uid_t *)buffer, (uid_t *)buffer + 1, (uid_t *)buffer + 2));
	MUST(uname(&(struct utsname){}));
	MUST(sysinfo(&(struct sysinfo){}));
}

static void timers(void)
{
	int word = 0;

	MUST(nanosleep(&(struct timespec){ 0, 1500 }, NULL));
	syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){ 0, 2500 });
	MUST(setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 7 }, { 900, 8 } },
		       &(struct itimerval){}));
	MUST(timerfd_settime(timerfd_create(CLOCK_MONOTONIC, 0), 0,
			     &(struct itimerspec){ { 1, 2 }, { 3, 4 } }, NULL));
}

static void terminal(void)
{
	int fd = posix_openpt(O_RDWR | O_NOCTTY);
	struct termios settings;

	MUST(unlockpt(fd));
	MUST(tcgetattr(fd, &settings));
	MUST(tcsetattr(fd, TCSANOW, &settings));
	MUST(ioctl(fd, TIOCSWINSZ, &(struct winsize){ 24, 80 }));
	MUST(ioctl(fd, TIOCGWINSZ, &(struct winsize){}));
}

int main(void)
{
	files();
	readiness();
	messages();
	sockets();
	signals();
	processes();
	timers();
	terminal();
}
