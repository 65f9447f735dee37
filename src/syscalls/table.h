/* The syscall table's shape. */
#pragma once

#include <stddef.h>

#include "syscalls/abi.h"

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
	CLASS_IDLE = 1 << 16,
	CLASS_IO_URING = 1 << 17,
};

enum result_kind {
	RESULT_INT,
	RESULT_FD,
	RESULT_ADDRESS,
	RESULT_MODE,
	RESULT_READ,	 /* bytes, from the call's subject */
	RESULT_WRITTEN,	 /* bytes, to the call's subject */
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
	ARG_FCNTL_ARG, /* depends on the command before it */
	ARG_PROTOCOL,  /* depends on the family, two arguments before it */
	ARG_OPTION,    /* depends on the level before it */

	/* The recorder fetches what these refer to. */
	ARG_FD,
	ARG_MAP_FD, /* ignored if the flags before it ask for anonymous memory */
	ARG_DIRFD,
	ARG_PATH,
	ARG_NAME, /* a string that is not looked up as a path */
	ARG_ARGV,
	ARG_ADDR,
	ARG_ADDR_OUT,
	ARG_TIME,
	ARG_FD_PAIR,

	/* Named values and flags: each has a row in constants.c. */
	ARG_ACCESS,
	ARG_ACCESS_AT,
	ARG_ARCH_PRCTL,
	ARG_AT,
	ARG_BPF,
	ARG_CLOCK_ID,
	ARG_CLONE,
	ARG_CLOSE_RANGE,
	ARG_EPOLL_OP,
	ARG_EVENTFD,
	ARG_FADVISE,
	ARG_FALLOCATE,
	ARG_FAMILY,
	ARG_FCNTL,
	ARG_FD_FLAGS,
	ARG_FLOCK,
	ARG_FUTEX,
	ARG_ID_TYPE,
	ARG_INOTIFY,
	ARG_IOCTL,
	ARG_IPC_CALL,
	ARG_IPC_COMMAND,
	ARG_IPC_FLAGS,
	ARG_ITIMER,
	ARG_LEVEL,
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
	ARG_OPEN,
	ARG_POLICY,
	ARG_PRCTL,
	ARG_PRIORITY,
	ARG_PROT,
	ARG_PTRACE,
	ARG_RANDOM,
	ARG_RENAME,
	ARG_RLIMIT,
	ARG_RUSAGE,
	ARG_RWF,
	ARG_SECCOMP,
	ARG_SHUTDOWN,
	ARG_SIGMASK,
	ARG_SOCKET_CALL,
	ARG_SOCK_FLAGS,
	ARG_SOCK_TYPE,
	ARG_SPLICE,
	ARG_STATX,
	ARG_SYNC_RANGE,
	ARG_TCP_OPTION,
	ARG_TIMER,
	ARG_TIMERFD,
	ARG_UMOUNT,
	ARG_UNLINK_AT,
	ARG_URING,
	ARG_WAIT,
	ARG_WHENCE,
	ARG_XATTR,

	ARG_KINDS
};

struct syscall_row {
	const char *name;
	int32_t numbers[ABI_COUNT];
	uint32_t classes;
	uint8_t result;		    /* enum result_kind */
	uint8_t args[SYSCALL_ARGS]; /* enum arg_kind, as in the C prototype */
};

extern const struct syscall_row syscall_rows[];
extern const size_t syscall_row_count;

/* A row as one ABI passes it. */
struct syscall_layout {
	const struct syscall_row *row;
	uint8_t registers[SYSCALL_ARGS]; /* enum arg_kind */
};

/* For a number without a name: a row with a NULL name, no class and six raw arguments. */
struct syscall_layout syscall_layout(struct syscall_id syscall);

/* False for the descriptor of an anonymous mapping, which the kernel does not look at. */
static inline bool map_uses_fd(uint64_t flags)
{
	return !(flags & 0x20);
}
