/* Which calls to keep: -e, --failed and --slower-than. All zeroes keeps every call. */
#pragma once

#include "base/error.h"
#include "syscalls/abi.h"

struct syscall_filter {
	bool by_name;	    /* the next two fields apply */
	bool keeps_unnamed; /* numbers outside [0, SYSCALL_NUMBERS) */
	uint64_t kept[ABI_COUNT][SYSCALL_NUMBERS / 64];
	bool failed_only;
	uint64_t slower_than_ns; /* keeps calls that took at least this long */
	char description[256];	 /* as flags, for people; "" if every call is kept */
};

/* Applies one -e expression, such as "openat,%file,!futex" or "trace=read". */
int syscall_filter_add(struct syscall_filter *filter, const char *expression, struct cb_error *err);

bool syscall_filter_keeps_name(const struct syscall_filter *filter, struct syscall_id syscall);

/* An unfinished call has not failed, and has taken `duration_ns` so far. */
bool syscall_filter_keeps(const struct syscall_filter *filter, struct syscall_id syscall,
			  bool is_finished, int64_t ret, uint64_t duration_ns);
