#include "analysis/lock_calls.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/file.h>

#include "analysis/call_traits.h"
#include "base/numbers.h"
#include "base/text.h"
#include "syscalls/evidence.h"

#define COMPAT_F_SETLK64 13
#define COMPAT_F_SETLKW64 14
/* In glibc, Rust's library and Go's runtime alike. */
#define MUTEX_CONTENDED 2
#define RUST_RWLOCK_READERS_WAIT 0x7fffffff

static enum lock_call look_up(struct syscall_id syscall)
{
	static const struct {
		const char *prefix;
		enum lock_call kind;
	} kinds[] = {
		{ "futex_time64", LOCK_CALL_FUTEX }, { "futex_", LOCK_CALL_NONE },
		{ "futex", LOCK_CALL_FUTEX },	     { "semop", LOCK_CALL_SEMOP },
		{ "semtimedop", LOCK_CALL_SEMOP },   { "flock", LOCK_CALL_FLOCK },
		{ "fcntl", LOCK_CALL_FCNTL },	     { "close_range", LOCK_CALL_NONE },
		{ "close", LOCK_CALL_CLOSE },	     { "exit_group", LOCK_CALL_EXIT_GROUP },
		{ "kill", LOCK_CALL_SIGNAL },	     { "tkill", LOCK_CALL_SIGNAL },
		{ "tgkill", LOCK_CALL_SIGNAL },	     { "pidfd_send_signal", LOCK_CALL_SIGNAL },
		{ "nanosleep", LOCK_CALL_SLEEP },    { "clock_nanosleep", LOCK_CALL_SLEEP },
		{ "wait4", LOCK_CALL_WAIT4 },
	};
	struct syscall_name name = syscall_name(syscall);

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (starts_with(name.text, kinds[i].prefix))
			return kinds[i].kind;
	return LOCK_CALL_NONE;
}

enum lock_call lock_call_of(struct lock_calls *calls, struct syscall_id syscall)
{
	if ((uint32_t)syscall.number >= SYSCALL_NUMBERS || syscall.abi >= ABI_COUNT)
		return LOCK_CALL_NONE;

	uint8_t *known = &calls->kinds[syscall.abi][syscall.number];

	if (!*known)
		*known = 1 + look_up(syscall);
	return *known - 1;
}

enum file_lock_request file_lock_request_of(enum lock_call kind, const struct call *call)
{
	uint32_t command = call->args[1];

	if (call->lacks_entry)
		return FILE_LOCK_NONE;
	if (kind == LOCK_CALL_FLOCK)
		return command & LOCK_UN ? FILE_LOCK_OTHER : FILE_LOCK_TAKE;
	if (kind != LOCK_CALL_FCNTL)
		return FILE_LOCK_NONE;
	switch (command) {
	case F_SETLK:
	case F_SETLKW:
	case COMPAT_F_SETLK64:
	case COMPAT_F_SETLKW64:
	case F_OFD_SETLK:
	case F_OFD_SETLKW:
		break;
	default:
		return FILE_LOCK_NONE;
	}

	struct call_text parts = call_parts(call);

	return call_lock_type(&parts) == F_WRLCK ? FILE_LOCK_TAKE : FILE_LOCK_OTHER;
}

enum futex_use futex_use_of(const struct call *call)
{
	uint32_t operation = call->args[1];
	uint32_t expected = call->args[2];

	switch (operation & FUTEX_CMD_MASK) {
	case FUTEX_LOCK_PI:
	case FUTEX_LOCK_PI2:
		return FUTEX_USE_MUTEX;
	case FUTEX_WAIT:
	case FUTEX_WAIT_BITSET:
		if (call_joins_thread(call))
			return FUTEX_USE_JOIN;
		/* Of glibc's locks, only the read-write one names a clock without a timeout. */
		if (expected == MUTEX_CONTENDED)
			return operation & FUTEX_CLOCK_REALTIME && !call->args[3]
				       ? FUTEX_USE_LIKE_RWLOCK
				       : FUTEX_USE_LIKE_MUTEX;
		return expected == RUST_RWLOCK_READERS_WAIT ? FUTEX_USE_LIKE_RWLOCK
							    : FUTEX_USE_UNKNOWN;
	default:
		return FUTEX_USE_UNKNOWN;
	}
}
