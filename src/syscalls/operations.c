#include "syscalls/operations.h"

#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/numbers.h"
#include "syscalls/syscalls.h"

#define FD OPERATION_HAS_FD
#define OPENS OPERATION_OPENS
#define STATS OPERATION_STATS
#define READS OPERATION_READS
#define WRITES OPERATION_WRITES
#define REPEATS OPERATION_REPEATS
#define CHANGES OPERATION_CHANGES_FDS
#define AWAITS OPERATION_AWAITS

struct row {
	const char *name;
	uint8_t traits;
};

/* IORING_OP_*, in lower case. */
static const struct row io_uring_rows[] = {
	[0] = { "nop" },
	[1] = { "readv", FD | READS },
	[2] = { "writev", FD | WRITES },
	[3] = { "fsync", FD },
	[4] = { "read_fixed", FD | READS },
	[5] = { "write_fixed", FD | WRITES },
	[6] = { "poll_add", FD | REPEATS | AWAITS },
	[7] = { "poll_remove" },
	[8] = { "sync_file_range", FD },
	[9] = { "sendmsg", FD | WRITES },
	[10] = { "recvmsg", FD | READS | REPEATS },
	[11] = { "timeout", REPEATS | AWAITS },
	[12] = { "timeout_remove" },
	[13] = { "accept", FD | REPEATS | CHANGES | AWAITS },
	[14] = { "async_cancel" },
	[15] = { "link_timeout", AWAITS },
	[16] = { "connect", FD },
	[17] = { "fallocate", FD },
	[18] = { "openat", OPENS | CHANGES },
	[19] = { "close", FD | CHANGES },
	[20] = { "files_update", CHANGES },
	[21] = { "statx", STATS },
	[22] = { "read", FD | READS },
	[23] = { "write", FD | WRITES },
	[24] = { "fadvise", FD },
	[25] = { "madvise" },
	[26] = { "send", FD | WRITES },
	[27] = { "recv", FD | READS | REPEATS },
	[28] = { "openat2", OPENS | CHANGES },
	[29] = { "epoll_ctl", FD },
	[30] = { "splice", FD | WRITES },
	[31] = { "provide_buffers" },
	[32] = { "remove_buffers" },
	[33] = { "tee", FD | WRITES },
	[34] = { "shutdown", FD },
	[35] = { "renameat" },
	[36] = { "unlinkat" },
	[37] = { "mkdirat" },
	[38] = { "symlinkat" },
	[39] = { "linkat" },
	[40] = { "msg_ring", FD },
	[41] = { "fsetxattr", FD },
	[42] = { "setxattr" },
	[43] = { "fgetxattr", FD },
	[44] = { "getxattr" },
	[45] = { "socket", CHANGES },
	[46] = { "uring_cmd", FD | REPEATS },
	[47] = { "send_zc", FD | WRITES },
	[48] = { "sendmsg_zc", FD | WRITES },
	[49] = { "read_multishot", FD | READS | REPEATS },
	[50] = { "waitid", AWAITS },
	[51] = { "futex_wait", AWAITS },
	[52] = { "futex_wake" },
	[53] = { "futex_waitv", AWAITS },
	[54] = { "fixed_fd_install", FD | CHANGES },
	[55] = { "ftruncate", FD },
	[56] = { "bind", FD },
	[57] = { "listen", FD },
	[58] = { "recv_zc", FD | READS | REPEATS },
	[59] = { "epoll_wait", FD | AWAITS },
	[60] = { "readv_fixed", FD | READS },
	[61] = { "writev_fixed", FD | WRITES },
	[62] = { "pipe", CHANGES },
	[63] = { "nop128" },
	[64] = { "uring_cmd128", FD },
};

/* IOCB_CMD_*. */
static const struct row aio_rows[] = {
	[0] = { "pread", FD | READS },
	[1] = { "pwrite", FD | WRITES },
	[2] = { "fsync", FD },
	[3] = { "fdsync", FD },
	[5] = { "poll", FD | AWAITS },
	[7] = { "preadv", FD | READS },
	[8] = { "pwritev", FD | WRITES },
};

static struct row row_of(struct operation_id id)
{
	if (id.interface == INTERFACE_IO_URING && id.opcode < ARRAY_SIZE(io_uring_rows))
		return io_uring_rows[id.opcode];
	if (id.interface == INTERFACE_AIO && id.opcode < ARRAY_SIZE(aio_rows))
		return aio_rows[id.opcode];
	return (struct row){ id.opcode == OPCODE_UNKNOWN ? "unknown" : NULL };
}

struct operation_name operation_name(struct operation_id id)
{
	const char *known = row_of(id).name;
	struct operation_name name = {};

	if (known)
		strncpy(name.text, known, sizeof(name.text) - 1);
	else
		snprintf(name.text, sizeof(name.text), "opcode_%u", id.opcode);
	return name;
}

const char *operation_interface_name(struct operation_id id)
{
	return id.interface == INTERFACE_AIO ? "aio" : "io_uring";
}

struct operation_name operation_title(struct operation_id id)
{
	struct operation_name title;

	snprintf(title.text, sizeof(title.text), "%s:%s", operation_interface_name(id),
		 operation_name(id).text);
	return title;
}

uint8_t operation_traits(struct operation_id id)
{
	return row_of(id).traits;
}

int operation_error(struct operation_id id, int64_t result)
{
	if (result >= 0 || result < -4095 || (result == -ETIME && operation_traits(id) & AWAITS))
		return 0;
	return (int)-result;
}

bool syscall_awaits_operations(struct syscall_id syscall, enum operation_interface interface)
{
	struct syscall_name name = syscall_name(syscall);

	if (interface == INTERFACE_IO_URING)
		return !strcmp(name.text, "io_uring_enter");
	return !strcmp(name.text, "io_getevents") || !strcmp(name.text, "io_pgetevents") ||
	       !strcmp(name.text, "io_pgetevents_time64");
}

bool filter_keeps_interface(const struct syscall_filter *filter, enum operation_interface interface)
{
	int number = interface == INTERFACE_AIO ? SYS_io_submit : SYS_io_uring_enter;

	return syscall_filter_keeps_name(filter, (struct syscall_id){ ABI_NATIVE, number });
}

/* Its details are laid out as those of openat. */
static bool is_on_path(const struct path_set *paths, struct details details)
{
	const uint64_t args[SYSCALL_ARGS] = {};
	struct call_text as_call = { { ABI_NATIVE, SYS_openat }, args, details };

	return path_set_matches(paths, &as_call);
}

bool filter_keeps_operation(const struct syscall_filter *filter, struct operation_id id,
			    struct details details, int64_t result, uint64_t duration_ns)
{
	return (!filter->failed_only || operation_error(id, result)) &&
	       duration_ns >= filter->slower_than_ns &&
	       (!filter->paths.bytes || is_on_path(&filter->paths, details)) &&
	       (!filter->by_name || filter_keeps_interface(filter, id.interface));
}
