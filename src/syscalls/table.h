/* The syscall table's shape. */
#pragma once

#include <stddef.h>

#include "syscalls/abi.h"
#include "syscalls/fetch.h"

#define NO_NUMBER (-1)

enum syscall_class {
	/* strace's classes, for -e */
	CLASS_FILE = 1 << 0,
	CLASS_DESC = 1 << 1,
	CLASS_NETWORK = 1 << 2,
	CLASS_PROCESS = 1 << 3,
	CLASS_SIGNAL = 1 << 4,
	CLASS_IPC = 1 << 5,
	CLASS_MEMORY = 1 << 6,
	CLASS_CREDS = 1 << 7,
	CLASS_CLOCK = 1 << 8,
	CLASS_PURE = 1 << 9,
	CLASS_STAT = 1 << 10,
	CLASS_LSTAT = 1 << 11,
	CLASS_FSTAT = 1 << 12,
	CLASS_STATFS = 1 << 13,
	CLASS_FSTATFS = 1 << 14,
	CLASS_USTAT = 1 << 15,
	/* ours */
	CLASS_IO_URING = 1 << 16,
};

enum result_kind {
	RESULT_INT,
	RESULT_FD,
	RESULT_ADDRESS,
	RESULT_MODE,
	/* A second descriptor is the other side of these two: */
	RESULT_READ,	  /* bytes, from the call's subject */
	RESULT_WRITTEN,	  /* bytes, to the call's subject */
	RESULT_WROTE_ALL, /* 0, after writing as many bytes as the third argument says */
	RESULT_MESSAGES_READ,
	RESULT_MESSAGES_WRITTEN,
	RESULT_SPLICED,	 /* bytes, in the direction that the pipe is open for */
	RESULT_FCNTL,	 /* depends on the command */
	RESULT_REGISTER, /* a restored register, which says nothing of this call */
	RESULT_NEVER,	 /* the call does not return */
};

enum arg_kind {
	ARG_NONE, /* no more arguments */
	ARG_SKIP, /* padding, or the high half of the value before it */

	ARG_INT,
	ARG_UINT,
	ARG_LONG,
	ARG_SIZE,
	ARG_HEX,
	ARG_PTR,
	ARG_TLS,       /* clone's, which is labelled because its place differs between ABIs */
	ARG_WIDE,      /* 64 bits: two registers in a 32-bit ABI, the first of them even on arm */
	ARG_WIDE_HEX,  /* the same */
	ARG_POSITION,  /* 64 bits; every ABI reserves the next register for the high half */
	ARG_PAGES,     /* an offset in units of 4096 bytes */
	ARG_ID,	       /* of a user or group */
	ARG_ID16,      /* the same in the old calls of 32-bit ABIs */
	ARG_MODE,      /* permissions */
	ARG_OPEN_MODE, /* the same, if the flags before it create a file */
	ARG_NODE_MODE, /* a file type and permissions */
	ARG_SIGNAL,
	ARG_SIGNAL_CODE, /* depends on the signal, at the start of its structure */
	ARG_SIGSET,
	ARG_ERRNO,
	ARG_WAIT_STATUS,
	ARG_LIMIT,
	ARG_LIMIT64,
	ARG_DEVICE,
	ARG_EPOLL_DATA,
	ARG_LISTED_FD,	   /* in a structure */
	ARG_OPTION_NUMBER, /* the value of a socket option that has no variant */
	ARG_PROTOCOL,	   /* depends on the family, two arguments before it */
	ARG_OPTION,	   /* depends on the level before it */

	/* These depend on a command, by the variants in structures.c. */
	ARG_ARCH_PRCTL_ARG,
	ARG_FCNTL_ARG,
	ARG_FUTEX_TIME,
	ARG_FUTEX_TIME64,
	ARG_IOCTL_ARG,
	ARG_OPTION_VALUE,
	ARG_PRCTL_ARG,

	/* What these refer to is text in a call's details. */
	ARG_FD,
	ARG_MAP_FD, /* ignored if the flags before it ask for anonymous memory */
	ARG_DIRFD,
	ARG_PATH,
	ARG_NAME, /* a string that is not looked up as a path */
	ARG_ARGV,

	/* Named values and flags: each has a row in constants.c. */
	ARG_ACCESS,
	ARG_ACCESS_AT,
	ARG_ACTION_FLAGS,
	ARG_ARCH_PRCTL,
	ARG_AT,
	ARG_BPF,
	ARG_CLOCK_ID,
	ARG_CLONE,
	ARG_CLONE3,
	ARG_CLOSE_ON_EXEC,
	ARG_CLOSE_RANGE,
	ARG_CONTROL_TYPE,
	ARG_EPOLL_EVENTS,
	ARG_EPOLL_FLAGS,
	ARG_EPOLL_OP,
	ARG_EVENTFD,
	ARG_FADVISE,
	ARG_FALLOCATE,
	ARG_FAMILY,
	ARG_FCNTL,
	ARG_FD_FLAGS,
	ARG_FILESYSTEM,
	ARG_FLOCK,
	ARG_FUTEX,
	ARG_HANDLER,
	ARG_ID_TYPE,
	ARG_INOTIFY,
	ARG_INOTIFY_FLAGS,
	ARG_IOCTL,
	ARG_IPC_CALL,
	ARG_IPC_COMMAND,
	ARG_IPC_FLAGS,
	ARG_IPV6_OPTION,
	ARG_IP_OPTION,
	ARG_ITIMER,
	ARG_LEVEL,
	ARG_LOCK_TYPE,
	ARG_MADVISE,
	ARG_MAP,
	ARG_MEMBARRIER,
	ARG_MEMFD,
	ARG_MLOCKALL,
	ARG_MOUNT,
	ARG_MREMAP,
	ARG_MSG,
	ARG_MSYNC,
	ARG_NAMESPACES,
	ARG_NETLINK,
	ARG_OPEN,
	ARG_POLICY,
	ARG_POLL_EVENTS,
	ARG_PRCTL,
	ARG_PRIORITY,
	ARG_PROT,
	ARG_PTRACE,
	ARG_RANDOM,
	ARG_RENAME,
	ARG_RESOLVE,
	ARG_RLIMIT,
	ARG_RUSAGE,
	ARG_RWF,
	ARG_SECCOMP,
	ARG_SHUTDOWN,
	ARG_SIGMASK,
	ARG_SIGNALFD_FLAGS,
	ARG_SOCKET_CALL,
	ARG_SOCK_FLAGS,
	ARG_SOCK_TYPE,
	ARG_SPLICE,
	ARG_STACK_FLAGS,
	ARG_STATX,
	ARG_STATX_ATTRIBUTES,
	ARG_SYNC_RANGE,
	ARG_TCP_OPTION,
	ARG_TERMINAL_INPUT,
	ARG_TERMINAL_LOCAL,
	ARG_TERMINAL_OUTPUT,
	ARG_TIMER,
	ARG_TIMERFD,
	ARG_TIMERFD_FLAGS,
	ARG_UMOUNT,
	ARG_UNLINK_AT,
	ARG_URING,
	ARG_WAIT,
	ARG_WHENCE,
	ARG_XATTR,

	/* These are never in a register: each has a row in structures.c. */
	ARG_FIRST_STRUCTURE,
	ARG_ADDR,
	ARG_BUFFER,
	ARG_CAP_HEADER,
	ARG_CLONE_ARGS,
	ARG_CPU_SET,
	ARG_EPOLL_EVENT,
	ARG_FD_PAIR,
	ARG_FD_SET,
	ARG_IOVEC,
	ARG_ITIMERSPEC,
	ARG_ITIMERSPEC64,
	ARG_ITIMERVAL,
	ARG_LIMITS,
	ARG_LIMITS64,
	ARG_LINGER,
	ARG_LOCK,
	ARG_LOCK64,
	ARG_LOCK64_FOUND,
	ARG_LOCK_FOUND,
	ARG_MMSGHDR,
	ARG_MSGHDR,
	ARG_OPEN_HOW,
	ARG_POLLFD,
	ARG_POLLFD_READY,
	ARG_SCHED_PARAM,
	ARG_SIGACTION,
	ARG_SIGINFO,
	ARG_SIGINFO_CHILD_EXIT,
	ARG_SIGINFO_CHILD_SIGNAL,
	ARG_SIGINFO_FAULT,
	ARG_SIGINFO_KILL,
	ARG_SIGINFO_POLL,
	ARG_SIGINFO_QUEUE,
	ARG_SIGINFO_SECCOMP,
	ARG_SIGINFO_TIMER,
	ARG_SIGNAL_STACK,
	ARG_SIGSET_REFERENCE,
	ARG_STAT,
	ARG_STAT64,
	ARG_STATFS,
	ARG_STATFS64,
	ARG_STATX_RESULT,
	ARG_SYSINFO,
	ARG_TASK_NAME,
	ARG_TERMIOS,
	ARG_TEXT,
	ARG_TIME,
	ARG_TIME64,
	ARG_TIMEVAL,
	ARG_UCRED,
	ARG_USAGE,
	ARG_UTSNAME,
	ARG_WINSIZE,

	ARG_KINDS
};

_Static_assert(ARG_KINDS <= UINT8_MAX, "a kind is a byte");

/* In the table, an argument is its kind and an enum passing. A pointer has its pointee's kind. */
#define ARG_PASSED(passing) ((passing) << 8)
#define ARG_KIND_OF(argument) ((uint8_t)(argument))
#define ARG_PASSING_OF(argument) ((uint8_t)((argument) >> 8))

struct syscall_row {
	const char *name;
	int32_t numbers[ABI_COUNT];
	uint32_t classes;
	uint8_t result;		     /* enum result_kind */
	uint16_t args[SYSCALL_ARGS]; /* as in the C prototype */
};

extern const struct syscall_row syscall_rows[];
extern const size_t syscall_row_count;

/* A row as one ABI passes it. */
struct syscall_layout {
	const struct syscall_row *row;
	uint8_t registers[SYSCALL_ARGS]; /* enum arg_kind */
	uint8_t passing[SYSCALL_ARGS];	 /* enum passing */
};

/* For a number without a name: a row with a NULL name, no class and six raw arguments. */
struct syscall_layout syscall_layout(struct syscall_id syscall);

/* The first register of a kind, from the index `from` on; or -1. */
static inline int layout_find(const struct syscall_layout *layout, enum arg_kind kind, int from)
{
	for (int i = from; i < SYSCALL_ARGS; i++)
		if (layout->registers[i] == kind)
			return i;
	return -1;
}

/* False for the descriptor of an anonymous mapping, which the kernel does not look at. */
static inline bool map_uses_fd(uint64_t flags)
{
	return !(flags & 0x20);
}
