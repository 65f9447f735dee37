/* The numbers are the kernel's, not this machine's headers': a recording may come from anywhere. */
#include "syscalls/constants.h"

#include "base/numbers.h"
#include "base/print.h"

struct names {
	const char *const *items;
	size_t count;
};

/* The bits of `mask` hold one of `values`; every other bit is one of `bits`. */
struct constants {
	const char *prefix;
	uint64_t mask;
	struct names values; /* by value */
	struct names bits;   /* by bit number */
	const char *zero;    /* the name for no bits at all */
};

struct sparse_name {
	uint32_t value;
	const char *name;
};

// clang-format off
#define NAMES(...) \
	{ (const char *const[]){ __VA_ARGS__ }, ARRAY_SIZE(((const char *const[]){ __VA_ARGS__ })) }
#define VALUES(...) .mask = UINT32_MAX, .values = NAMES(__VA_ARGS__)
#define FIELD(field_mask, ...) .mask = field_mask, .values = NAMES(__VA_ARGS__)
#define BITS(...) .bits = NAMES(__VA_ARGS__)

#define CLONE_BITS(...) BITS([8] = "VM", "FS", "FILES", "SIGHAND", "PIDFD", "PTRACE", "VFORK", \
	"PARENT", "THREAD", "NEWNS", "SYSVSEM", "SETTLS", "PARENT_SETTID", "CHILD_CLEARTID", \
	"DETACHED", "UNTRACED", "CHILD_SETTID", "NEWCGROUP", "NEWUTS", "NEWIPC", "NEWUSER", \
	"NEWPID", "NEWNET", "IO", [7] = "NEWTIME", __VA_ARGS__)
#define POLL_BITS(...) BITS("IN", "PRI", "OUT", "ERR", "HUP", "NVAL", "RDNORM", "RDBAND", \
	"WRNORM", "WRBAND", "MSG", [13] = "RDHUP", __VA_ARGS__)
#define OPEN_FLAGS(...) { "O_", FIELD(3, "RDONLY", "WRONLY", "RDWR", "ACCMODE"), \
	BITS([6] = "CREAT", "EXCL", "NOCTTY", "TRUNC", "APPEND", "NONBLOCK", "DSYNC", "ASYNC", \
	     __VA_ARGS__, "NOATIME", "CLOEXEC", "SYNC", "PATH", "TMPFILE") }
#define AT_BITS(bit_9) BITS([8] = "SYMLINK_NOFOLLOW", bit_9, "SYMLINK_FOLLOW", "NO_AUTOMOUNT", \
	"EMPTY_PATH", "STATX_FORCE_SYNC", "STATX_DONT_SYNC", "RECURSIVE")

static const struct constants arm_open = OPEN_FLAGS("DIRECTORY", "NOFOLLOW", "DIRECT", "LARGEFILE");

static const struct constants by_kind[ARG_KINDS] = {
	[ARG_ACCESS] = { "", BITS("X_OK", "W_OK", "R_OK"), .zero = "F_OK" },
	[ARG_ACCESS_AT] = { "AT_", AT_BITS("EACCESS") },
	[ARG_ACTION_FLAGS] = { "SA_", BITS("NOCLDSTOP", "NOCLDWAIT", "SIGINFO", [26] = "RESTORER",
		"ONSTACK", "RESTART", "INTERRUPT", "NODEFER", "RESETHAND") },
	[ARG_AT] = { "AT_", AT_BITS(NULL) },
	[ARG_BPF] = { "BPF_", VALUES("MAP_CREATE", "MAP_LOOKUP_ELEM", "MAP_UPDATE_ELEM",
		"MAP_DELETE_ELEM", "MAP_GET_NEXT_KEY", "PROG_LOAD", "OBJ_PIN", "OBJ_GET",
		"PROG_ATTACH", "PROG_DETACH", "PROG_TEST_RUN", "PROG_GET_NEXT_ID",
		"MAP_GET_NEXT_ID", "PROG_GET_FD_BY_ID", "MAP_GET_FD_BY_ID", "OBJ_GET_INFO_BY_FD",
		"PROG_QUERY", "RAW_TRACEPOINT_OPEN", "BTF_LOAD", [28] = "LINK_CREATE") },
	[ARG_CLOCK_ID] = { "CLOCK_", VALUES("REALTIME", "MONOTONIC", "PROCESS_CPUTIME_ID",
		"THREAD_CPUTIME_ID", "MONOTONIC_RAW", "REALTIME_COARSE", "MONOTONIC_COARSE",
		"BOOTTIME", "REALTIME_ALARM", "BOOTTIME_ALARM", [11] = "TAI") },
	[ARG_CLONE3] = { "CLONE_", CLONE_BITS([32] = "CLEAR_SIGHAND", "INTO_CGROUP") },
	[ARG_CLOSE_ON_EXEC] = { "FD_", BITS("CLOEXEC") },
	[ARG_CLOSE_RANGE] = { "CLOSE_RANGE_", BITS([1] = "UNSHARE", "CLOEXEC") },
	[ARG_CONTROL_TYPE] = { "SCM_", VALUES([1] = "RIGHTS", "CREDENTIALS", "SECURITY", "PIDFD") },
	[ARG_EPOLL_EVENTS] = { "EPOLL", POLL_BITS([28] = "EXCLUSIVE", "WAKEUP", "ONESHOT", "ET") },
	[ARG_EPOLL_FLAGS] = { "EPOLL_", BITS([19] = "CLOEXEC") },
	[ARG_EPOLL_OP] = { "EPOLL_CTL_", VALUES([1] = "ADD", "DEL", "MOD") },
	[ARG_EVENTFD] = { "EFD_", BITS("SEMAPHORE", [11] = "NONBLOCK", [19] = "CLOEXEC") },
	[ARG_FADVISE] = { "POSIX_FADV_", VALUES("NORMAL", "RANDOM", "SEQUENTIAL", "WILLNEED",
		"DONTNEED", "NOREUSE") },
	[ARG_FALLOCATE] = { "FALLOC_FL_", BITS("KEEP_SIZE", "PUNCH_HOLE", "NO_HIDE_STALE",
		"COLLAPSE_RANGE", "ZERO_RANGE", "INSERT_RANGE", "UNSHARE_RANGE") },
	[ARG_FAMILY] = { "AF_", VALUES("UNSPEC", "UNIX", "INET", [10] = "INET6", [15] = "KEY",
		"NETLINK", "PACKET", [29] = "CAN", "TIPC", "BLUETOOTH", [38] = "ALG",
		[40] = "VSOCK", [44] = "XDP") },
	[ARG_FCNTL] = { "F_", VALUES("DUPFD", "GETFD", "SETFD", "GETFL", "SETFL", "GETLK", "SETLK",
		"SETLKW", "SETOWN", "GETOWN", "SETSIG", "GETSIG", "GETLK64", "SETLK64", "SETLKW64",
		"SETOWN_EX", "GETOWN_EX", [36] = "OFD_GETLK", "OFD_SETLK", "OFD_SETLKW") },
	[ARG_FD_FLAGS] = { "O_", BITS([11] = "NONBLOCK", [19] = "CLOEXEC") },
	[ARG_FLOCK] = { "LOCK_", BITS("SH", "EX", "NB", "UN") },
	[ARG_FUTEX] = { "FUTEX_", FIELD(0x7f, "WAIT", "WAKE", "FD", "REQUEUE", "CMP_REQUEUE",
		"WAKE_OP", "LOCK_PI", "UNLOCK_PI", "TRYLOCK_PI", "WAIT_BITSET", "WAKE_BITSET",
		"WAIT_REQUEUE_PI", "CMP_REQUEUE_PI", "LOCK_PI2"),
		BITS([7] = "PRIVATE_FLAG", "CLOCK_REALTIME") },
	[ARG_HANDLER] = { "SIG_", .mask = UINT64_MAX, .values = NAMES("DFL", "IGN") },
	[ARG_ID_TYPE] = { "P_", VALUES("ALL", "PID", "PGID", "PIDFD") },
	[ARG_INOTIFY] = { "IN_", BITS("ACCESS", "MODIFY", "ATTRIB", "CLOSE_WRITE", "CLOSE_NOWRITE",
		"OPEN", "MOVED_FROM", "MOVED_TO", "CREATE", "DELETE", "DELETE_SELF", "MOVE_SELF",
		[24] = "ONLYDIR", "DONT_FOLLOW", "EXCL_UNLINK", [28] = "MASK_CREATE", "MASK_ADD",
		"ISDIR", "ONESHOT") },
	[ARG_INOTIFY_FLAGS] = { "IN_", BITS([11] = "NONBLOCK", [19] = "CLOEXEC") },
	[ARG_IP_OPTION] = { "IP_", VALUES([1] = "TOS", "TTL", "HDRINCL", "OPTIONS", [8] = "PKTINFO",
		[10] = "MTU_DISCOVER", "RECVERR", "RECVTTL", "RECVTOS", "MTU", "FREEBIND",
		[19] = "TRANSPARENT", [24] = "BIND_ADDRESS_NO_PORT", [32] = "MULTICAST_IF",
		"MULTICAST_TTL", "MULTICAST_LOOP", "ADD_MEMBERSHIP", "DROP_MEMBERSHIP") },
	[ARG_IPV6_OPTION] = { "IPV6_", VALUES([16] = "UNICAST_HOPS", "MULTICAST_IF",
		"MULTICAST_HOPS", "MULTICAST_LOOP", "ADD_MEMBERSHIP", "DROP_MEMBERSHIP",
		[23] = "MTU_DISCOVER", "MTU", "RECVERR", "V6ONLY", [49] = "RECVPKTINFO",
		[67] = "TCLASS") },
	[ARG_IPC_CALL] = { "", VALUES([1] = "SEMOP", "SEMGET", "SEMCTL", "SEMTIMEDOP",
		[11] = "MSGSND", "MSGRCV", "MSGGET", "MSGCTL", [21] = "SHMAT", "SHMDT", "SHMGET",
		"SHMCTL") },
	[ARG_IPC_COMMAND] = { "IPC_", FIELD(0xff, "RMID", "SET", "STAT", "INFO"), BITS([8] = "64") },
	[ARG_IPC_FLAGS] = { "IPC_", BITS([9] = "CREAT", "EXCL", "NOWAIT") },
	[ARG_ITIMER] = { "ITIMER_", VALUES("REAL", "VIRTUAL", "PROF") },
	[ARG_LEVEL] = { "SOL_", VALUES("IP", "SOCKET", [6] = "TCP", [17] = "UDP", [41] = "IPV6") },
	[ARG_LOCK_TYPE] = { "F_", VALUES("RDLCK", "WRLCK", "UNLCK") },
	[ARG_MADVISE] = { "MADV_", VALUES("NORMAL", "RANDOM", "SEQUENTIAL", "WILLNEED", "DONTNEED",
		[8] = "FREE", "REMOVE", "DONTFORK", "DOFORK", "MERGEABLE", "UNMERGEABLE",
		"HUGEPAGE", "NOHUGEPAGE", "DONTDUMP", "DODUMP", "WIPEONFORK", "KEEPONFORK", "COLD",
		"PAGEOUT", "POPULATE_READ", "POPULATE_WRITE", "DONTNEED_LOCKED", "COLLAPSE") },
	[ARG_MAP] = { "MAP_", FIELD(0xf, "FILE", "SHARED", "PRIVATE", "SHARED_VALIDATE"),
		BITS([4] = "FIXED", "ANONYMOUS", "32BIT", [8] = "GROWSDOWN", [11] = "DENYWRITE",
		"EXECUTABLE", "LOCKED", "NORESERVE", "POPULATE", "NONBLOCK", "STACK", "HUGETLB",
		"SYNC", "FIXED_NOREPLACE") },
	[ARG_MEMBARRIER] = { "MEMBARRIER_CMD_", BITS("GLOBAL", "GLOBAL_EXPEDITED",
		"REGISTER_GLOBAL_EXPEDITED", "PRIVATE_EXPEDITED", "REGISTER_PRIVATE_EXPEDITED"),
		.zero = "QUERY" },
	[ARG_MEMFD] = { "MFD_", BITS("CLOEXEC", "ALLOW_SEALING", "HUGETLB", "NOEXEC_SEAL", "EXEC") },
	[ARG_MLOCKALL] = { "MCL_", BITS("CURRENT", "FUTURE", "ONFAULT") },
	[ARG_MOUNT] = { "MS_", BITS("RDONLY", "NOSUID", "NODEV", "NOEXEC", "SYNCHRONOUS", "REMOUNT",
		"MANDLOCK", "DIRSYNC", "NOSYMFOLLOW", [10] = "NOATIME", "NODIRATIME", "BIND", "MOVE",
		"REC", "SILENT", "POSIXACL", "UNBINDABLE", "PRIVATE", "SLAVE", "SHARED", "RELATIME",
		[24] = "STRICTATIME", "LAZYTIME") },
	[ARG_MREMAP] = { "MREMAP_", BITS("MAYMOVE", "FIXED", "DONTUNMAP") },
	[ARG_MSG] = { "MSG_", BITS("OOB", "PEEK", "DONTROUTE", "CTRUNC", [5] = "TRUNC", "DONTWAIT",
		"EOR", "WAITALL", [11] = "CONFIRM", [13] = "ERRQUEUE", "NOSIGNAL", "MORE",
		"WAITFORONE", [26] = "ZEROCOPY", [29] = "FASTOPEN", "CMSG_CLOEXEC") },
	[ARG_MSYNC] = { "MS_", BITS("ASYNC", "INVALIDATE", "SYNC") },
	[ARG_NAMESPACES] = { "CLONE_", CLONE_BITS() },
	[ARG_NETLINK] = { "NETLINK_", VALUES("ROUTE", [2] = "USERSOCK", "FIREWALL", "SOCK_DIAG",
		"NFLOG", "XFRM", "SELINUX", "ISCSI", "AUDIT", "FIB_LOOKUP", "CONNECTOR", "NETFILTER",
		[15] = "KOBJECT_UEVENT", "GENERIC", [20] = "RDMA", "CRYPTO") },
	[ARG_NODE_MODE] = { "S_I", FIELD(0170000, [1] = "FIFO", "FCHR", [4] = "FDIR", [6] = "FBLK",
		[8] = "FREG", [10] = "FLNK", [12] = "FSOCK"), BITS([9] = "SVTX", "SGID", "SUID") },
	[ARG_OPEN] = OPEN_FLAGS("DIRECT", "LARGEFILE", "DIRECTORY", "NOFOLLOW"),
	[ARG_OPTION] = { "SO_", VALUES([1] = "DEBUG", "REUSEADDR", "TYPE", "ERROR", "DONTROUTE",
		"BROADCAST", "SNDBUF", "RCVBUF", "KEEPALIVE", "OOBINLINE", "NO_CHECK", "PRIORITY",
		"LINGER", "BSDCOMPAT", "REUSEPORT", "PASSCRED", "PEERCRED", "RCVLOWAT", "SNDLOWAT",
		"RCVTIMEO", "SNDTIMEO", [25] = "BINDTODEVICE", "ATTACH_FILTER", [29] = "TIMESTAMP",
		"ACCEPTCONN", "PEERSEC", "SNDBUFFORCE", "RCVBUFFORCE", [36] = "MARK",
		[38] = "PROTOCOL", "DOMAIN") },
	[ARG_POLICY] = { "SCHED_", FIELD(0xff, "OTHER", "FIFO", "RR", "BATCH", [5] = "IDLE",
		"DEADLINE", "EXT"), BITS([30] = "RESET_ON_FORK") },
	[ARG_POLL_EVENTS] = { "POLL", POLL_BITS() },
	[ARG_PRCTL] = { "PR_", VALUES([1] = "SET_PDEATHSIG", "GET_PDEATHSIG", "GET_DUMPABLE",
		"SET_DUMPABLE", [7] = "GET_KEEPCAPS", "SET_KEEPCAPS", [15] = "SET_NAME", "GET_NAME",
		[21] = "GET_SECCOMP", "SET_SECCOMP", "CAPBSET_READ", "CAPBSET_DROP",
		[27] = "GET_SECUREBITS", "SET_SECUREBITS", "SET_TIMERSLACK", "GET_TIMERSLACK",
		[35] = "SET_MM", "SET_CHILD_SUBREAPER", "GET_CHILD_SUBREAPER", "SET_NO_NEW_PRIVS",
		"GET_NO_NEW_PRIVS", "GET_TID_ADDRESS", "SET_THP_DISABLE", "GET_THP_DISABLE",
		[47] = "CAP_AMBIENT") },
	[ARG_PRIORITY] = { "PRIO_", VALUES("PROCESS", "PGRP", "USER") },
	[ARG_PROT] = { "PROT_", BITS("READ", "WRITE", "EXEC", "SEM", [24] = "GROWSDOWN", "GROWSUP"),
		.zero = "NONE" },
	[ARG_PROTOCOL] = { "IPPROTO_", VALUES("IP", "ICMP", [6] = "TCP", [17] = "UDP",
		[58] = "ICMPV6") },
	[ARG_PTRACE] = { "PTRACE_", VALUES("TRACEME", "PEEKTEXT", "PEEKDATA", "PEEKUSER",
		"POKETEXT", "POKEDATA", "POKEUSER", "CONT", "KILL", "SINGLESTEP", [12] = "GETREGS",
		"SETREGS", [16] = "ATTACH", "DETACH", [24] = "SYSCALL") },
	[ARG_RANDOM] = { "GRND_", BITS("NONBLOCK", "RANDOM", "INSECURE") },
	[ARG_RENAME] = { "RENAME_", BITS("NOREPLACE", "EXCHANGE", "WHITEOUT") },
	[ARG_RESOLVE] = { "RESOLVE_", BITS("NO_XDEV", "NO_MAGICLINKS", "NO_SYMLINKS", "BENEATH",
		"IN_ROOT", "CACHED") },
	[ARG_RLIMIT] = { "RLIMIT_", VALUES("CPU", "FSIZE", "DATA", "STACK", "CORE", "RSS", "NPROC",
		"NOFILE", "MEMLOCK", "AS", "LOCKS", "SIGPENDING", "MSGQUEUE", "NICE", "RTPRIO",
		"RTTIME") },
	[ARG_RUSAGE] = { "RUSAGE_", VALUES("SELF", "THREAD") },
	[ARG_RWF] = { "RWF_", BITS("HIPRI", "DSYNC", "SYNC", "NOWAIT", "APPEND") },
	[ARG_SECCOMP] = { "SECCOMP_", VALUES("SET_MODE_STRICT", "SET_MODE_FILTER",
		"GET_ACTION_AVAIL", "GET_NOTIF_SIZES") },
	[ARG_SHUTDOWN] = { "SHUT_", VALUES("RD", "WR", "RDWR") },
	[ARG_SIGMASK] = { "SIG_", VALUES("BLOCK", "UNBLOCK", "SETMASK") },
	[ARG_SIGNALFD_FLAGS] = { "SFD_", BITS([11] = "NONBLOCK", [19] = "CLOEXEC") },
	[ARG_SOCKET_CALL] = { "SYS_", VALUES([1] = "SOCKET", "BIND", "CONNECT", "LISTEN", "ACCEPT",
		"GETSOCKNAME", "GETPEERNAME", "SOCKETPAIR", "SEND", "RECV", "SENDTO", "RECVFROM",
		"SHUTDOWN", "SETSOCKOPT", "GETSOCKOPT", "SENDMSG", "RECVMSG", "ACCEPT4", "RECVMMSG",
		"SENDMMSG") },
	[ARG_SOCK_FLAGS] = { "SOCK_", BITS([11] = "NONBLOCK", [19] = "CLOEXEC") },
	[ARG_SOCK_TYPE] = { "SOCK_", FIELD(0xf, [1] = "STREAM", "DGRAM", "RAW", "RDM", "SEQPACKET",
		"DCCP", [10] = "PACKET"), BITS([11] = "NONBLOCK", [19] = "CLOEXEC") },
	[ARG_SPLICE] = { "SPLICE_F_", BITS("MOVE", "NONBLOCK", "MORE", "GIFT") },
	[ARG_STACK_FLAGS] = { "SS_", BITS("ONSTACK", "DISABLE", [31] = "AUTODISARM") },
	[ARG_STATX] = { "STATX_", BITS("TYPE", "MODE", "NLINK", "UID", "GID", "ATIME", "MTIME",
		"CTIME", "INO", "SIZE", "BLOCKS", "BTIME", "MNT_ID", "DIOALIGN") },
	[ARG_STATX_ATTRIBUTES] = { "STATX_ATTR_", BITS([2] = "COMPRESSED", [4] = "IMMUTABLE",
		"APPEND", "NODUMP", [11] = "ENCRYPTED", "AUTOMOUNT", "MOUNT_ROOT", [20] = "VERITY",
		"DAX") },
	[ARG_SYNC_RANGE] = { "SYNC_FILE_RANGE_", BITS("WAIT_BEFORE", "WRITE", "WAIT_AFTER") },
	[ARG_TCP_OPTION] = { "TCP_", VALUES([1] = "NODELAY", "MAXSEG", "CORK", "KEEPIDLE",
		"KEEPINTVL", "KEEPCNT", "SYNCNT", "LINGER2", "DEFER_ACCEPT", "WINDOW_CLAMP", "INFO",
		"QUICKACK", "CONGESTION", [18] = "USER_TIMEOUT", [23] = "FASTOPEN") },
	[ARG_TERMINAL_INPUT] = { "", BITS("IGNBRK", "BRKINT", "IGNPAR", "PARMRK", "INPCK", "ISTRIP",
		"INLCR", "IGNCR", "ICRNL", "IUCLC", "IXON", "IXANY", "IXOFF", "IMAXBEL", "IUTF8") },
	[ARG_TERMINAL_LOCAL] = { "", BITS("ISIG", "ICANON", "XCASE", "ECHO", "ECHOE", "ECHOK",
		"ECHONL", "NOFLSH", "TOSTOP", "ECHOCTL", "ECHOPRT", "ECHOKE", "FLUSHO",
		[14] = "PENDIN", "IEXTEN", "EXTPROC") },
	[ARG_TERMINAL_OUTPUT] = { "", BITS("OPOST", "OLCUC", "ONLCR", "OCRNL", "ONOCR", "ONLRET") },
	[ARG_TIMER] = { "TIMER_", BITS("ABSTIME") },
	[ARG_TIMERFD] = { "TFD_TIMER_", BITS("ABSTIME", "CANCEL_ON_SET") },
	[ARG_TIMERFD_FLAGS] = { "TFD_", BITS([11] = "NONBLOCK", [19] = "CLOEXEC") },
	[ARG_UMOUNT] = { "", BITS("MNT_FORCE", "MNT_DETACH", "MNT_EXPIRE", "UMOUNT_NOFOLLOW") },
	[ARG_UNLINK_AT] = { "AT_", AT_BITS("REMOVEDIR") },
	[ARG_URING] = { "IORING_ENTER_", BITS("GETEVENTS", "SQ_WAKEUP", "SQ_WAIT", "EXT_ARG",
		"REGISTERED_RING") },
	[ARG_WAIT] = { "", BITS("WNOHANG", "WSTOPPED", "WEXITED", "WCONTINUED", [24] = "WNOWAIT",
		[29] = "__WNOTHREAD", "__WALL", "__WCLONE") },
	[ARG_WHENCE] = { "SEEK_", VALUES("SET", "CUR", "END", "DATA", "HOLE") },
	[ARG_XATTR] = { "XATTR_", BITS("CREATE", "REPLACE") },
};

/* Values too large to be an index. Each list ends in an empty item. */
#define SPARSE(...) (const struct sparse_name[]){ __VA_ARGS__, {} }

static const struct sparse_name *const sparse_by_kind[ARG_KINDS] = {
	[ARG_ARCH_PRCTL] = SPARSE({ 0x1001, "ARCH_SET_GS" }, { 0x1002, "ARCH_SET_FS" },
		{ 0x1003, "ARCH_GET_FS" }, { 0x1004, "ARCH_GET_GS" }),
	[ARG_FCNTL] = SPARSE({ 1024, "F_SETLEASE" }, { 1025, "F_GETLEASE" }, { 1026, "F_NOTIFY" },
		{ 1030, "F_DUPFD_CLOEXEC" }, { 1031, "F_SETPIPE_SZ" }, { 1032, "F_GETPIPE_SZ" },
		{ 1033, "F_ADD_SEALS" }, { 1034, "F_GET_SEALS" }),
	[ARG_FILESYSTEM] = SPARSE({ 0xef53, "EXT2_SUPER_MAGIC" }, { 0x58465342, "XFS_SUPER_MAGIC" },
		{ 0x9123683e, "BTRFS_SUPER_MAGIC" }, { 0x794c7630, "OVERLAYFS_SUPER_MAGIC" },
		{ 0x01021994, "TMPFS_MAGIC" }, { 0x6969, "NFS_SUPER_MAGIC" },
		{ 0x65735546, "FUSE_SUPER_MAGIC" }, { 0x9fa0, "PROC_SUPER_MAGIC" },
		{ 0x62656572, "SYSFS_MAGIC" }, { 0x27e0eb, "CGROUP_SUPER_MAGIC" },
		{ 0x63677270, "CGROUP2_SUPER_MAGIC" }, { 0xf97cff8c, "SELINUX_MAGIC" }),
	[ARG_IOCTL] = SPARSE({ 0x5401, "TCGETS" }, { 0x5402, "TCSETS" }, { 0x5403, "TCSETSW" },
		{ 0x5404, "TCSETSF" }, { 0x540b, "TCFLSH" }, { 0x540e, "TIOCSCTTY" },
		{ 0x540f, "TIOCGPGRP" }, { 0x5410, "TIOCSPGRP" }, { 0x5411, "TIOCOUTQ" },
		{ 0x5413, "TIOCGWINSZ" }, { 0x5414, "TIOCSWINSZ" }, { 0x541b, "FIONREAD" },
		{ 0x5421, "FIONBIO" }, { 0x5422, "TIOCNOTTY" }, { 0x5450, "FIONCLEX" },
		{ 0x5451, "FIOCLEX" }, { 0x5452, "FIOASYNC" }, { 0x802c542a, "TCGETS2" },
		{ 0x80045430, "TIOCGPTN" }, { 0x40045431, "TIOCSPTLCK" }, { 0x8910, "SIOCGIFNAME" },
		{ 0x8912, "SIOCGIFCONF" }, { 0x8913, "SIOCGIFFLAGS" }, { 0x8915, "SIOCGIFADDR" },
		{ 0x8921, "SIOCGIFMTU" }, { 0x8927, "SIOCGIFHWADDR" }, { 0x8933, "SIOCGIFINDEX" },
		{ 0x8946, "SIOCETHTOOL" }, { 0x1268, "BLKSSZGET" }, { 0x80081272, "BLKGETSIZE64" },
		{ 0x40049409, "FICLONE" }, { 0x80086601, "FS_IOC_GETFLAGS" },
		{ 0xc020660b, "FS_IOC_FIEMAP" }, { 0x400454ca, "TUNSETIFF" }, { 0xae80, "KVM_RUN" }),
	[ARG_PRCTL] = SPARSE({ 0x53564d41, "PR_SET_VMA" }, { 0x59616d61, "PR_SET_PTRACER" }),
	[ARG_PTRACE] = SPARSE({ 0x4200, "PTRACE_SETOPTIONS" }, { 0x4204, "PTRACE_GETREGSET" },
		{ 0x4206, "PTRACE_SEIZE" }, { 0x4207, "PTRACE_INTERRUPT" }),
	[ARG_RUSAGE] = SPARSE({ UINT32_MAX, "RUSAGE_CHILDREN" }),
};
// clang-format on

static const char *name_at(struct names names, uint64_t index)
{
	return index < names.count ? names.items[index] : NULL;
}

static void print_name(FILE *out, const struct constants *set, const char *name, bool *has_printed)
{
	if (*has_printed)
		putc_unlocked('|', out);
	print_word(out, set->prefix);
	print_word(out, name);
	*has_printed = true;
}

static void print_set(FILE *out, const struct constants *set, uint64_t value)
{
	uint64_t field = set->mask ? (value & set->mask) >> __builtin_ctzll(set->mask) : 0;
	const char *name = name_at(set->values, field);
	bool has_printed = false;

	if (!value && set->zero)
		name = set->zero;
	if (name) {
		print_name(out, set, name, &has_printed);
		value &= ~set->mask;
	}
	for (uint64_t left = value & ~set->mask; left; left &= left - 1) {
		name = name_at(set->bits, __builtin_ctzll(left));
		if (name) {
			print_name(out, set, name, &has_printed);
			value &= ~(left & -left);
		}
	}
	if (value && has_printed)
		putc_unlocked('|', out);
	if (value || !has_printed)
		print_hex(out, value);
}

/* O_SYNC includes the bit of O_DSYNC, and O_TMPFILE that of O_DIRECTORY. */
static void print_open_flags(FILE *out, enum abi abi, uint32_t flags)
{
	bool is_arm = abi == ABI_ARM || abi == ABI_ARM64;

	if (flags & 1U << 20)
		flags &= ~(1U << 12);
	if (flags & 1U << 22)
		flags &= ~(1U << (is_arm ? 14 : 16));
	print_set(out, is_arm ? &arm_open : &by_kind[ARG_OPEN], flags);
}

void constant_print(FILE *out, enum arg_kind kind, enum abi abi, uint64_t value)
{
	bool is_wide = kind == ARG_ACTION_FLAGS || kind == ARG_CLONE3 || kind == ARG_HANDLER;

	for (const struct sparse_name *at = sparse_by_kind[kind]; at && at->name; at++)
		if (at->value == (uint32_t)value) {
			print_word(out, at->name);
			return;
		}
	if (kind == ARG_OPEN)
		print_open_flags(out, abi, value);
	else
		print_set(out, &by_kind[kind], is_wide ? value : (uint32_t)value);
}

const char *netlink_protocol_name(uint32_t protocol)
{
	return name_at(by_kind[ARG_NETLINK].values, protocol);
}
