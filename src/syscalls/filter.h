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

	/* What the expressions so far have said, for syscall_filter_add(). */
	bool has_wanted;
	bool excludes_unnamed;
	uint64_t excluded[ABI_COUNT][SYSCALL_NUMBERS / 64];
};

/*
 * Applies one -e expression, such as "openat,%file,!futex" or "trace=read". A "!" at its start
 * excludes every item. In whatever order they come, the filter keeps the calls that were asked
 * for (all, if none was) less those that were excluded. On failure the filter is unchanged.
 */
int syscall_filter_add(struct syscall_filter *filter, const char *expression, struct cb_error *err);

void syscall_filter_keep_failed(struct syscall_filter *filter);
void syscall_filter_keep_slower(struct syscall_filter *filter, uint64_t duration_ns);

bool syscall_filter_keeps_name(const struct syscall_filter *filter, struct syscall_id syscall);

/* An unfinished call has not failed, and has taken `duration_ns` so far. */
bool syscall_filter_keeps(const struct syscall_filter *filter, struct syscall_id syscall,
			  bool is_finished, int64_t ret, uint64_t duration_ns);
