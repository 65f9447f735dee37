/* The offsets are the kernel's, not this machine's headers': a recording may come from anywhere. */
#include "syscalls/structures.h"

#include "base/numbers.h"

#define WORD WORD_SIZED
#define MAX_PATH_BYTES 4096
#define MAX_OPTION_BYTES 4 /* of a socket option that we do not know */
#define MAX_BITMAP_BYTES 512

// clang-format off
/* A number for each ABI: one for all, one for 64 bits and one for 32, or all four. */
#define PICK(a, b, c, d, form, ...) form
#define FOR_ALL(n) { n, n, n, n, n }
#define BY_WIDTH(wide, narrow) { wide, wide, narrow, wide, narrow }
#define BY_ABI(x86_64, i386, arm64, arm) { x86_64, x86_64, i386, arm64, arm }
#define EACH(...) PICK(__VA_ARGS__, BY_ABI, , BY_WIDTH, FOR_ALL, )(__VA_ARGS__)

/* A field's name, kind, size and offsets. */
#define F(name, kind, bytes, ...) { #name, ARG_##kind, bytes, false, EACH(__VA_ARGS__) }
#define OPTIONAL(name, kind, bytes, ...) { #name, ARG_##kind, bytes, true, EACH(__VA_ARGS__) }
#define FIELDS(...) .fields = (const struct field[]){ __VA_ARGS__, {} }
#define SOME_FIELDS(...) FIELDS(__VA_ARGS__), .has_more = true

#define SIGINFO(...) { EACH(48), FIELDS(F(si_signo, SIGNAL, 4, 0), F(si_code, SIGNAL_CODE, 4, 8), \
	OPTIONAL(si_errno, ERRNO, 4, 4), ##__VA_ARGS__) }
#define SENDER F(si_pid, INT, 4, 16, 12), F(si_uid, ID, 4, 20, 16)
#define SENT_VALUE F(si_int, INT, 4, 24, 20), F(si_ptr, PTR, WORD, 24, 20)
#define CHILD_TIMES F(si_utime, SIZE, WORD, 32, 24), F(si_stime, SIZE, WORD, 40, 28)

static const struct structure structures[ARG_KINDS] = {
	[ARG_ADDR] = { EACH(1) },
	[ARG_BUFFER] = { EACH(1) },
	[ARG_CPU_SET] = { EACH(1) },
	[ARG_TEXT] = { EACH(1) },
	[ARG_OPTION_NUMBER] = { EACH(1) },
	[ARG_TASK_NAME] = { EACH(16) },
	[ARG_ID16] = { EACH(2) },
	[ARG_LONG] = { EACH(8, 4) },
	[ARG_HEX] = { EACH(8, 4) },
	[ARG_FD_SET] = { EACH(8, 4) },
	[ARG_WIDE] = { EACH(8) },
	[ARG_FD_PAIR] = { EACH(8) },
	[ARG_SIGSET] = { EACH(8) },
	[ARG_SIGSET_REFERENCE] = { EACH(8) },
	[ARG_TIME] = { EACH(16, 8) },
	[ARG_TIME64] = { EACH(16) },
	[ARG_TIMEVAL] = { EACH(16, 8) },
	[ARG_IOVEC] = { EACH(16, 8) },
	[ARG_MSGHDR] = { EACH(56, 28) },
	[ARG_MMSGHDR] = { EACH(64, 32) },
	[ARG_SIGINFO] = SIGINFO(),

	[ARG_CAP_HEADER] = { EACH(8), FIELDS(F(version, HEX, 4, 0), F(pid, INT, 4, 4)) },
	[ARG_CLONE_ARGS] = { EACH(1), FIELDS(F(flags, CLONE3, 8, 0), OPTIONAL(pidfd, PTR, 8, 8),
		OPTIONAL(child_tid, PTR, 8, 16), OPTIONAL(parent_tid, PTR, 8, 24),
		F(exit_signal, SIGNAL, 8, 32), F(stack, PTR, 8, 40), F(stack_size, HEX, 8, 48),
		OPTIONAL(tls, PTR, 8, 56), OPTIONAL(set_tid, PTR, 8, 64),
		OPTIONAL(set_tid_size, SIZE, 8, 72), OPTIONAL(cgroup, INT, 8, 80)) },
	[ARG_EPOLL_EVENT] = { EACH(12, 12, 16, 16), FIELDS(F(events, EPOLL_EVENTS, 4, 0),
		F(data, EPOLL_DATA, 8, 4, 4, 8, 8)) },
	[ARG_ITIMERSPEC] = { EACH(32, 16), FIELDS(F(it_interval, TIME, 0, 0),
		F(it_value, TIME, 0, 16, 8)) },
	[ARG_ITIMERSPEC64] = { EACH(32), FIELDS(F(it_interval, TIME64, 0, 0),
		F(it_value, TIME64, 0, 16)) },
	[ARG_ITIMERVAL] = { EACH(32, 16), FIELDS(F(it_interval, TIMEVAL, 0, 0),
		F(it_value, TIMEVAL, 0, 16, 8)) },
	[ARG_LIMITS] = { EACH(16, 8), FIELDS(F(rlim_cur, LIMIT, WORD, 0),
		F(rlim_max, LIMIT, WORD, 8, 4)) },
	[ARG_LIMITS64] = { EACH(16), FIELDS(F(rlim_cur, LIMIT64, 8, 0), F(rlim_max, LIMIT64, 8, 8)) },
	[ARG_LINGER] = { EACH(8), FIELDS(F(l_onoff, INT, 4, 0), F(l_linger, INT, 4, 4)) },
	[ARG_LOCK] = { EACH(24, 12), FIELDS(F(l_type, LOCK_TYPE, 2, 0), F(l_whence, WHENCE, 2, 2),
		F(l_start, LONG, WORD, 8, 4), F(l_len, LONG, WORD, 16, 8)) },
	[ARG_LOCK64] = { EACH(24, 20, 24, 24), FIELDS(F(l_type, LOCK_TYPE, 2, 0),
		F(l_whence, WHENCE, 2, 2), F(l_start, WIDE, 8, 8, 4, 8, 8),
		F(l_len, WIDE, 8, 16, 12, 16, 16)) },
	[ARG_LOCK_FOUND] = { EACH(28, 16), FIELDS(F(l_type, LOCK_TYPE, 2, 0),
		F(l_whence, WHENCE, 2, 2), F(l_start, LONG, WORD, 8, 4), F(l_len, LONG, WORD, 16, 8),
		F(l_pid, INT, 4, 24, 12)) },
	[ARG_LOCK64_FOUND] = { EACH(28, 24, 28, 28), FIELDS(F(l_type, LOCK_TYPE, 2, 0),
		F(l_whence, WHENCE, 2, 2), F(l_start, WIDE, 8, 8, 4, 8, 8),
		F(l_len, WIDE, 8, 16, 12, 16, 16), F(l_pid, INT, 4, 24, 20, 24, 24)) },
	[ARG_OPEN_HOW] = { EACH(24), FIELDS(F(flags, OPEN, 8, 0), OPTIONAL(mode, MODE, 8, 8),
		F(resolve, RESOLVE, 8, 16)) },
	[ARG_POLLFD] = { EACH(8), FIELDS(F(fd, LISTED_FD, 4, 0), F(events, POLL_EVENTS, 2, 4)) },
	[ARG_POLLFD_READY] = { EACH(8), FIELDS(F(fd, INT, 4, 0), F(revents, POLL_EVENTS, 2, 6)) },
	[ARG_SCHED_PARAM] = { EACH(4), FIELDS(F(sched_priority, INT, 4, 0)) },
	[ARG_SIGACTION] = { EACH(32, 20), FIELDS(F(sa_handler, HANDLER, WORD, 0),
		F(sa_mask, SIGSET, 8, 24, 12), F(sa_flags, ACTION_FLAGS, WORD, 8, 4),
		OPTIONAL(sa_restorer, PTR, WORD, 16, 8)) },
	[ARG_SIGINFO_CHILD_EXIT] = SIGINFO(SENDER, F(si_status, INT, 4, 24, 20), CHILD_TIMES),
	[ARG_SIGINFO_CHILD_SIGNAL] = SIGINFO(SENDER, F(si_status, SIGNAL, 4, 24, 20), CHILD_TIMES),
	[ARG_SIGINFO_FAULT] = SIGINFO(F(si_addr, PTR, WORD, 16, 12)),
	[ARG_SIGINFO_KILL] = SIGINFO(SENDER),
	[ARG_SIGINFO_POLL] = SIGINFO(F(si_band, LONG, WORD, 16, 12), F(si_fd, INT, 4, 24, 16)),
	[ARG_SIGINFO_QUEUE] = SIGINFO(SENDER, SENT_VALUE),
	[ARG_SIGINFO_SECCOMP] = SIGINFO(F(si_call_addr, PTR, WORD, 16, 12),
		F(si_syscall, INT, 4, 24, 16), F(si_arch, HEX, 4, 28, 20)),
	[ARG_SIGINFO_TIMER] = SIGINFO(F(si_timerid, INT, 4, 16, 12), F(si_overrun, INT, 4, 20, 16),
		SENT_VALUE),
	[ARG_SIGNAL_STACK] = { EACH(24, 12), FIELDS(F(ss_sp, PTR, WORD, 0),
		F(ss_flags, STACK_FLAGS, 4, 8, 4), F(ss_size, SIZE, WORD, 16, 8)) },
	[ARG_STAT] = { EACH(56, 24), SOME_FIELDS(F(st_mode, NODE_MODE, 2, 24, 8, 16, 8),
		OPTIONAL(st_rdev, DEVICE, 4, 40, 16, 32, 16), F(st_size, SIZE, WORD, 48, 20)) },
	[ARG_STAT64] = { EACH(56, 52, 56, 56), SOME_FIELDS(F(st_mode, NODE_MODE, 2, 16),
		OPTIONAL(st_rdev, DEVICE, 4, 32), F(st_size, WIDE, 8, 48, 44, 48, 48)) },
	[ARG_STATFS] = { EACH(56, 28), SOME_FIELDS(F(f_type, FILESYSTEM, 4, 0),
		F(f_bsize, SIZE, WORD, 8, 4), F(f_blocks, SIZE, WORD, 16, 8),
		F(f_bfree, SIZE, WORD, 24, 12), F(f_bavail, SIZE, WORD, 32, 16),
		F(f_files, SIZE, WORD, 40, 20), F(f_ffree, SIZE, WORD, 48, 24)) },
	[ARG_STATFS64] = { EACH(48), SOME_FIELDS(F(f_type, FILESYSTEM, 4, 0), F(f_bsize, UINT, 4, 4),
		F(f_blocks, WIDE, 8, 8), F(f_bfree, WIDE, 8, 16), F(f_bavail, WIDE, 8, 24),
		F(f_files, WIDE, 8, 32), F(f_ffree, WIDE, 8, 40)) },
	[ARG_STATX_RESULT] = { EACH(48), SOME_FIELDS(F(stx_mask, STATX, 4, 0),
		F(stx_attributes, STATX_ATTRIBUTES, 8, 8), F(stx_mode, NODE_MODE, 2, 28),
		F(stx_size, WIDE, 8, 40)) },
	[ARG_SYSINFO] = { EACH(82, 42), SOME_FIELDS(F(uptime, LONG, WORD, 0),
		F(totalram, SIZE, WORD, 32, 16), F(freeram, SIZE, WORD, 40, 20),
		F(totalswap, SIZE, WORD, 64, 32), F(freeswap, SIZE, WORD, 72, 36),
		F(procs, UINT, 2, 80, 40)) },
	[ARG_TERMIOS] = { EACH(16), SOME_FIELDS(F(c_iflag, TERMINAL_INPUT, 4, 0),
		F(c_oflag, TERMINAL_OUTPUT, 4, 4), F(c_cflag, HEX, 4, 8),
		F(c_lflag, TERMINAL_LOCAL, 4, 12)) },
	[ARG_UCRED] = { EACH(12), FIELDS(F(pid, INT, 4, 0), F(uid, ID, 4, 4), F(gid, ID, 4, 8)) },
	[ARG_USAGE] = { EACH(32, 16), SOME_FIELDS(F(ru_utime, TIMEVAL, 0, 0),
		F(ru_stime, TIMEVAL, 0, 16, 8)) },
	[ARG_UTSNAME] = { EACH(130), SOME_FIELDS(F(sysname, TEXT, 65, 0), F(nodename, TEXT, 65, 65)) },
	[ARG_WINSIZE] = { EACH(8), FIELDS(F(ws_row, UINT, 2, 0), F(ws_col, UINT, 2, 2),
		F(ws_xpixel, UINT, 2, 4), F(ws_ypixel, UINT, 2, 6)) },
};

#define VARIANT(of, command, argument) { ARG_##of, ARG_##argument, command }
#define IN ARG_PASSED(PASS_IN)
#define OUT ARG_PASSED(PASS_OUT)
#define ANALYSED ARG_PASSED(PASS_ANALYSED)

/* constants.c has the names of these commands. */
const struct variant variants[] = {
	VARIANT(ARCH_PRCTL_ARG, 0x1003, HEX | OUT),
	VARIANT(ARCH_PRCTL_ARG, 0x1004, HEX | OUT),

	VARIANT(FCNTL_ARG, 0, INT),
	VARIANT(FCNTL_ARG, 1, NONE),
	VARIANT(FCNTL_ARG, 2, CLOSE_ON_EXEC),
	VARIANT(FCNTL_ARG, 3, NONE),
	VARIANT(FCNTL_ARG, 4, OPEN),
	VARIANT(FCNTL_ARG, 5, LOCK_FOUND | OUT),
	VARIANT(FCNTL_ARG, 6, LOCK | IN | ANALYSED),
	VARIANT(FCNTL_ARG, 7, LOCK | IN | ANALYSED),
	VARIANT(FCNTL_ARG, 8, INT),
	VARIANT(FCNTL_ARG, 9, NONE),
	VARIANT(FCNTL_ARG, 10, SIGNAL),
	VARIANT(FCNTL_ARG, 11, NONE),
	VARIANT(FCNTL_ARG, 12, LOCK64_FOUND | OUT),
	VARIANT(FCNTL_ARG, 13, LOCK64 | IN | ANALYSED),
	VARIANT(FCNTL_ARG, 14, LOCK64 | IN | ANALYSED),
	VARIANT(FCNTL_ARG, 36, LOCK64_FOUND | OUT),
	VARIANT(FCNTL_ARG, 37, LOCK64 | IN | ANALYSED),
	VARIANT(FCNTL_ARG, 38, LOCK64 | IN | ANALYSED),
	VARIANT(FCNTL_ARG, 1024, LOCK_TYPE),
	VARIANT(FCNTL_ARG, 1025, NONE),
	VARIANT(FCNTL_ARG, 1030, INT),
	VARIANT(FCNTL_ARG, 1031, INT),
	VARIANT(FCNTL_ARG, 1032, NONE),
	VARIANT(FCNTL_ARG, 1034, NONE),

#define FUTEX_TIMEOUTS(of, time) VARIANT(of, 0, time | IN | ANALYSED), \
	VARIANT(of, 6, time | IN), VARIANT(of, 9, time | IN | ANALYSED), \
	VARIANT(of, 11, time | IN), VARIANT(of, 13, time | IN), \
	VARIANT(of, 3, UINT), VARIANT(of, 4, UINT), VARIANT(of, 5, UINT), VARIANT(of, 12, UINT)
	FUTEX_TIMEOUTS(FUTEX_TIME, TIME),
	FUTEX_TIMEOUTS(FUTEX_TIME64, TIME64),

	VARIANT(IOCTL_ARG, 0x5401, TERMIOS | OUT),
	VARIANT(IOCTL_ARG, 0x5402, TERMIOS | IN),
	VARIANT(IOCTL_ARG, 0x5403, TERMIOS | IN),
	VARIANT(IOCTL_ARG, 0x5404, TERMIOS | IN),
	VARIANT(IOCTL_ARG, 0x540e, INT),
	VARIANT(IOCTL_ARG, 0x540f, INT | OUT),
	VARIANT(IOCTL_ARG, 0x5410, INT | IN),
	VARIANT(IOCTL_ARG, 0x5411, INT | OUT),
	VARIANT(IOCTL_ARG, 0x5413, WINSIZE | OUT),
	VARIANT(IOCTL_ARG, 0x5414, WINSIZE | IN),
	VARIANT(IOCTL_ARG, 0x541b, INT | OUT),
	VARIANT(IOCTL_ARG, 0x5421, INT | IN),
	VARIANT(IOCTL_ARG, 0x5422, NONE),
	VARIANT(IOCTL_ARG, 0x5450, NONE),
	VARIANT(IOCTL_ARG, 0x5451, NONE),
	VARIANT(IOCTL_ARG, 0x5452, INT | IN),
	VARIANT(IOCTL_ARG, 0x802c542a, TERMIOS | OUT),
	VARIANT(IOCTL_ARG, 0x80045430, INT | OUT),
	VARIANT(IOCTL_ARG, 0x40045431, INT | IN),
	VARIANT(IOCTL_ARG, 0x1268, INT | OUT),
	VARIANT(IOCTL_ARG, 0x80081272, WIDE | OUT),
	VARIANT(IOCTL_ARG, 0x40049409, INT),

	/* These are passed as getsockopt or setsockopt says. */
	VARIANT(OPTION_VALUE, SOCKET_OPTION(1, 3), SOCK_TYPE),
	VARIANT(OPTION_VALUE, SOCKET_OPTION(1, 4), ERRNO | ANALYSED),
	VARIANT(OPTION_VALUE, SOCKET_OPTION(1, 13), LINGER),
	VARIANT(OPTION_VALUE, SOCKET_OPTION(1, 17), UCRED),
	VARIANT(OPTION_VALUE, SOCKET_OPTION(1, 20), TIMEVAL),
	VARIANT(OPTION_VALUE, SOCKET_OPTION(1, 21), TIMEVAL),
	VARIANT(OPTION_VALUE, SOCKET_OPTION(1, 25), TEXT),
	VARIANT(OPTION_VALUE, SOCKET_OPTION(1, 39), FAMILY),
	VARIANT(OPTION_VALUE, SOCKET_OPTION(6, 13), TEXT),

	VARIANT(PRCTL_ARG, 1, SIGNAL),
	VARIANT(PRCTL_ARG, 2, SIGNAL | OUT),
	VARIANT(PRCTL_ARG, 15, NAME),
	VARIANT(PRCTL_ARG, 16, TASK_NAME | OUT),
};
// clang-format on

const size_t variant_count = ARRAY_SIZE(variants);

/* The kinds that have variants, and what each is for any other command. */
static const struct {
	uint8_t otherwise;
	uint8_t selector;
} families[ARG_KINDS] = {
	[ARG_ARCH_PRCTL_ARG] = { ARG_PTR, SELECT_BY_PREVIOUS },
	[ARG_FCNTL_ARG] = { ARG_HEX, SELECT_BY_PREVIOUS },
	[ARG_FUTEX_TIME] = { ARG_PTR, SELECT_BY_FUTEX_COMMAND },
	[ARG_FUTEX_TIME64] = { ARG_PTR, SELECT_BY_FUTEX_COMMAND },
	[ARG_IOCTL_ARG] = { ARG_HEX, SELECT_BY_PREVIOUS },
	[ARG_OPTION_VALUE] = { ARG_OPTION_NUMBER, SELECT_BY_OPTION },
	[ARG_PRCTL_ARG] = { ARG_HEX, SELECT_BY_PREVIOUS },
};

const struct structure *structure_of(enum arg_kind kind)
{
	static const struct structure an_int = { EACH(4) };

	return structures[kind].bytes[0] ? &structures[kind] : &an_int;
}

struct memory memory_part(struct memory memory, size_t offset, size_t size)
{
	offset = min_u64(offset, memory.size);
	return (struct memory){ memory.abi, memory.bytes + offset,
				min_u64(size, memory.size - offset) };
}

uint64_t memory_number(struct memory memory, size_t offset, size_t bytes)
{
	uint64_t number = 0;

	if (bytes == WORD_SIZED)
		bytes = abi_word_bytes(memory.abi);
	memory = memory_part(memory, offset, min_u64(bytes, sizeof(number)));
	memcpy(&number, memory.bytes, memory.size);
	return number;
}

struct argument argument_for_variant(struct argument given, const struct variant *variant)
{
	uint16_t chosen = variant ? variant->argument : families[given.kind].otherwise;
	struct argument argument = { ARG_KIND_OF(chosen), ARG_PASSING_OF(chosen) | given.passing };

	/* A socket option's length counts bytes. One structure needs no count. */
	if (structure_of(argument.kind)->bytes[0] > 1)
		argument.passing &= ~PASS_COUNT;
	return argument;
}

struct argument argument_at(const struct syscall_layout *layout, const uint64_t *args, int index)
{
	struct argument given = { layout->registers[index], layout->passing[index] };

	if (!families[given.kind].otherwise || !index)
		return given;

	uint32_t command = variant_command(families[given.kind].selector,
					   index > 1 ? args[index - 2] : 0, args[index - 1]);

	for (size_t i = 0; i != variant_count; i++)
		if (variants[i].of == given.kind && variants[i].command == command)
			return argument_for_variant(given, &variants[i]);
	return argument_for_variant(given, NULL);
}

struct fetch argument_fetch(struct argument argument, enum abi abi, uint32_t content_bytes)
{
	/* Where a kind differs from plain memory. */
	static const struct fetch forms[ARG_KINDS] = {
		[ARG_FD] = { FETCH_FD },
		[ARG_MAP_FD] = { FETCH_FD },
		[ARG_DIRFD] = { FETCH_DIRFD },
		[ARG_PATH] = { FETCH_PATH },
		[ARG_NAME] = { FETCH_STRING },
		[ARG_ARGV] = { FETCH_ARGV },
		[ARG_ADDR] = { .type = DETAIL_ADDRESS, .max_bytes = MAX_ADDRESS_BYTES },
		[ARG_BUFFER] = { .type = DETAIL_CONTENTS },
		[ARG_CLONE_ARGS] = { .max_bytes = 88 },
		[ARG_CPU_SET] = { .max_bytes = MAX_BITMAP_BYTES },
		[ARG_FD_PAIR] = { FETCH_FD_PAIR },
		[ARG_FD_SET] = { FETCH_FD_SET, .max_bytes = MAX_BITMAP_BYTES },
		[ARG_IOVEC] = { FETCH_IOVECS },
		[ARG_MMSGHDR] = { FETCH_MESSAGES },
		[ARG_MSGHDR] = { FETCH_MESSAGE },
		[ARG_OPTION_NUMBER] = { FETCH_IF_SMALL, .max_bytes = MAX_OPTION_BYTES },
		[ARG_POLLFD] = { FETCH_POLLFDS },
		[ARG_SIGSET_REFERENCE] = { FETCH_REFERENCE },
		[ARG_TEXT] = { .max_bytes = MAX_PATH_BYTES },
	};
	struct fetch fetch = forms[argument.kind];

	if (families[argument.kind].otherwise)
		return (struct fetch){ FETCH_VARIANT,
				       .selector = families[argument.kind].selector };
	if (!(argument.passing & PASS_POINTER))
		return fetch;
	if (argument.kind == ARG_BUFFER && !content_bytes)
		return (struct fetch){};
	fetch.method = fetch.method ? fetch.method : FETCH_MEMORY;
	fetch.type = fetch.type ? fetch.type : DETAIL_MEMORY;
	fetch.passing = argument.passing;
	fetch.item_bytes = structure_of(argument.kind)->bytes[abi];
	if (!fetch.max_bytes)
		fetch.max_bytes = argument.kind == ARG_BUFFER ? content_bytes
							      : fetch.item_bytes * MAX_ARRAY_ITEMS;
	return fetch;
}
