#include "record/plans.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "syscalls/structures.h"
#include "syscalls/syscalls.h"

_Static_assert(PLAN_ARGS == SYSCALL_ARGS && PLAN_NUMBERS == SYSCALL_NUMBERS, "one table size");

static const struct {
	const char *name;
	uint16_t flags;
} special_calls[] = {
	{ "execve", PLAN_EXEC },
	{ "execveat", PLAN_EXEC },
	{ "rt_sigreturn", PLAN_SIGRETURN },
	{ "sigreturn", PLAN_SIGRETURN },
	{ "exit", PLAN_NO_RETURN },
	{ "exit_group", PLAN_NO_RETURN },
	{ "mmap", PLAN_CODE_IF_PROT_EXEC },
	{ "mmap2", PLAN_CODE_IF_PROT_EXEC },
	{ "mprotect", PLAN_CODE_IF_PROT_EXEC },
	{ "pkey_mprotect", PLAN_CODE_IF_PROT_EXEC },
	{ "mremap", PLAN_MOVES_MEMORY },
	{ "remap_file_pages", PLAN_CODE_ALWAYS },
	{ "shmat", PLAN_CODE_ALWAYS },
	{ "chroot", PLAN_NEW_ROOT },
	{ "pivot_root", PLAN_NEW_ROOT },
	{ "setns", PLAN_NEW_ROOT },
	{ "unshare", PLAN_NEW_ROOT },
	{ "wait4", PLAN_WRITES_IF_POSITIVE },
	{ "waitpid", PLAN_WRITES_IF_POSITIVE },
	{ "restart_syscall", PLAN_WRAPS },
	{ "socketcall", PLAN_WRAPS },
	{ "poll", PLAN_RESUMABLE },
	{ "futex", PLAN_RESUMABLE },
	{ "futex_time64", PLAN_RESUMABLE },
	{ "nanosleep", PLAN_RESUMABLE },
	{ "clock_nanosleep", PLAN_RESUMABLE },
	{ "clock_nanosleep_time64", PLAN_RESUMABLE },
};

/* socketcall's calls from 1 on. Those that have no number of their own get a longer one's. */
static const struct {
	const char *name;
	uint8_t arg_count;
} socket_calls[] = {
	{ "socket", 3 },   { "bind", 3 },	 { "connect", 3 },     { "listen", 2 },
	{ "accept4", 3 },  { "getsockname", 3 }, { "getpeername", 3 }, { "socketpair", 4 },
	{ "sendto", 4 },   { "recvfrom", 4 },	 { "sendto", 6 },      { "recvfrom", 6 },
	{ "shutdown", 2 }, { "setsockopt", 5 },	 { "getsockopt", 5 },  { "sendmsg", 3 },
	{ "recvmsg", 3 },  { "accept4", 4 },	 { "recvmmsg", 5 },    { "sendmmsg", 4 },
};

struct planner {
	struct settings *settings;
	const struct record_options *options;
	size_t row_count;
	size_t variant_count;
};

/* The tables' sizes depend on our own data alone, which the unit tests put through this. */
static void require_room(size_t count, size_t capacity)
{
	if (count == capacity)
		abort();
}

static uint8_t find_row(struct planner *planner, struct fetch fetch)
{
	struct fetch *rows = planner->settings->fetches.rows;

	if (fetch.method < FETCH_MEMORY)
		return fetch.method;
	for (size_t i = FETCH_MEMORY; i != planner->row_count; i++)
		if (!memcmp(&rows[i], &fetch, sizeof(fetch)))
			return i;
	require_room(planner->row_count, FETCH_ROWS);
	rows[planner->row_count] = fetch;
	return planner->row_count++;
}

/* Returns the row of an argument without variants, and sets the flags that it needs. */
static uint8_t plan_argument(struct planner *planner, struct plan *plan, struct argument argument,
			     enum abi abi)
{
	struct fetch fetch = argument_fetch(argument, abi, planner->options->content_bytes);

	if (!fetch.method || (fetch.method >= FETCH_MEMORY && !(fetch.passing & PASS_ANALYSED) &&
			      !planner->settings->fetches_structures))
		return FETCH_NOTHING;
	if (fetch.method == FETCH_FD || fetch.method == FETCH_DIRFD)
		plan->flags |= PLAN_FETCHES_FILES;
	if (fetch.method < FETCH_MEMORY || fetch.passing & PASS_IN)
		plan->flags |= PLAN_FETCHES_AT_ENTRY;
	if (fetch.passing & (PASS_OUT | PASS_INTERRUPTED))
		plan->flags |= PLAN_FETCHES_AT_EXIT;
	return find_row(planner, fetch);
}

static void add_variant(struct planner *planner, uint32_t command, uint8_t row)
{
	require_room(planner->variant_count, FETCH_VARIANTS);
	planner->settings->fetches.variants[planner->variant_count++] =
		(struct fetch_variant){ command, row };
}

/* Lists the default, and the variants that are fetched in another way. */
static uint8_t plan_variants(struct planner *planner, struct plan *plan, struct argument given,
			     struct fetch fetch, enum abi abi)
{
	uint8_t otherwise = plan_argument(planner, plan, argument_for_variant(given, NULL), abi);

	fetch.first_variant = planner->variant_count;
	add_variant(planner, 0, otherwise);
	for (const struct variant *at = variants; at != variants + variant_count; at++) {
		uint8_t row =
			at->of == given.kind
				? plan_argument(planner, plan, argument_for_variant(given, at), abi)
				: otherwise;

		if (row != otherwise)
			add_variant(planner, at->command, row);
	}
	fetch.variant_count = planner->variant_count - fetch.first_variant;
	return fetch.variant_count == 1 ? otherwise : find_row(planner, fetch);
}

static void add_fetches(struct planner *planner, struct plan *plan, struct syscall_id syscall)
{
	struct syscall_layout layout = syscall_layout(syscall);

	for (size_t i = 0; i < PLAN_ARGS; i++) {
		struct argument argument = { layout.registers[i], layout.passing[i] };
		struct fetch fetch = argument_fetch(argument, syscall.abi, 0);

		plan->args[i] = fetch.method == FETCH_VARIANT
					? plan_variants(planner, plan, argument, fetch, syscall.abi)
					: plan_argument(planner, plan, argument, syscall.abi);
	}
	if (layout.row->result == RESULT_FD)
		plan->flags |= PLAN_RETURNS_FD | PLAN_FETCHES_AT_EXIT;
}

static void fill_wrapped(struct wrapped_calls *wrapped, const struct record_options *options)
{
	static const char *const names[RESUMABLES] = { [RESUMES_POLL] = "poll",
						       [RESUMES_FUTEX] = "futex",
						       [RESUMES_NANOSLEEP] = "nanosleep",
						       [RESUMES_CLOCK_NANOSLEEP] =
							       "clock_nanosleep" };
	enum abi compat = abi_compat(ABI_NATIVE);

	for (size_t i = 0; i != RESUMABLES; i++) {
		wrapped->resumable[0][i] = (int16_t)syscall_number(ABI_NATIVE, names[i]);
		wrapped->resumable[1][i] = (int16_t)syscall_number(compat, names[i]);
	}
	/* A sum could not say that its calls came through socketcall. */
	for (size_t i = 0; i != ARRAY_SIZE(socket_calls) && !options->summary; i++) {
		wrapped->socket_calls[i + 1].number =
			(int16_t)syscall_number(compat, socket_calls[i].name);
		wrapped->socket_calls[i + 1].arg_count = socket_calls[i].arg_count;
	}
	wrapped->socketcall = syscall_number(compat, "socketcall");
	wrapped->needs_both_kept = options->filter.keeps_unnamed;
}

static void fill_abi(struct planner *planner, struct plan *plans, enum abi abi)
{
	const struct record_options *options = planner->options;

	for (size_t i = 0; i < ARRAY_SIZE(special_calls); i++) {
		int32_t number = syscall_number(abi, special_calls[i].name);

		if (number >= 0)
			plans[number].flags = special_calls[i].flags;
	}
	/* The old mmap has its arguments in memory. */
	if (abi == ABI_I386)
		plans[syscall_number(abi, "mmap")].flags = PLAN_CODE_ALWAYS;

	for (int32_t number = 0; number <= PLAN_NUMBERS; number++) {
		struct syscall_id syscall = { abi, number };
		struct plan *plan = &plans[number];

		if (!syscall_filter_keeps_name(&options->filter, syscall))
			plan->flags |= PLAN_DROPPED;
		/* Also for a dropped call, which may be kept for its wrapper's name. */
		if (!options->summary || plan->flags & PLAN_EXEC)
			add_fetches(planner, plan, syscall);
	}
}

void plans_fill(struct settings *settings, const struct record_options *options)
{
	struct planner planner = { settings, options, FETCH_MEMORY };

	settings->keeps_fatal_stacks = options->keeps_fatal_stacks;
	settings->content_bytes = options->content_bytes;
	settings->fetches_structures = !options->no_structures || options->content_bytes;
	fill_abi(&planner, settings->plans[0], ABI_NATIVE);
	fill_abi(&planner, settings->plans[1], abi_compat(ABI_NATIVE));
	fill_wrapped(&settings->wrapped, options);
}
