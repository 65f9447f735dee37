/* Which calls to keep: -e, -P, --failed and --slower-than. All zeroes keeps every call. */
#pragma once

#include "base/error.h"
#include "syscalls/paths.h"

struct syscall_filter {
	bool by_name;	    /* the next two fields apply */
	bool keeps_unnamed; /* numbers outside [0, SYSCALL_NUMBERS) */
	uint64_t kept[ABI_COUNT][SYSCALL_NUMBERS / 64];
	bool failed_only;
	uint64_t slower_than_ns; /* keeps calls that took at least this long */
	uint64_t hidden_signals; /* -e signal=: bit 0 for signal 1 */
	char description[256];	 /* as flags, for people; "" if every call is kept */

	/* What the expressions so far have said, for syscall_filter_add(). */
	bool has_wanted;
	bool excludes_unnamed;
	uint64_t excluded[ABI_COUNT][SYSCALL_NUMBERS / 64];

	struct path_set paths; /* unless empty, only calls on these are kept */
};

/*
 * Applies one -e expression, such as "openat,%file,!futex" or "trace=read". A "!" at its start
 * excludes every item. In whatever order they come, the filter keeps the calls that were asked
 * for (all, if none was) less those that were excluded. On failure the filter is unchanged.
 */
int syscall_filter_add(struct syscall_filter *filter, const char *expression, struct cb_error *err);

void syscall_filter_keep_failed(struct syscall_filter *filter);
void syscall_filter_keep_slower(struct syscall_filter *filter, uint64_t duration_ns);

int syscall_filter_keep_path(struct syscall_filter *filter, const char *path, struct cb_error *err);

/* Whether it looks at more than a call's name, and so cannot be applied to sums. */
static inline bool syscall_filter_needs_calls(const struct syscall_filter *filter)
{
	return filter->failed_only || filter->slower_than_ns || filter->paths.bytes;
}

static inline bool syscall_filter_keeps_signal(const struct syscall_filter *filter, int32_t signal)
{
	return !(filter->hidden_signals >> ((uint32_t)signal - 1) % 64 & 1);
}

bool syscall_filter_keeps_name(const struct syscall_filter *filter, struct syscall_id syscall);

/* An unfinished call has not failed, and has taken `duration_ns` so far. `paths` is apart. */
bool syscall_filter_keeps(const struct syscall_filter *filter, struct syscall_id syscall,
			  bool is_finished, int64_t ret, uint64_t duration_ns);
