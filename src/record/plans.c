#include "record/plans.h"

#include "base/numbers.h"
#include "syscalls/syscalls.h"
#include "syscalls/table.h"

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
	{ "mremap", PLAN_CODE_IF_MREMAP_FIXED },
	{ "shmat", PLAN_CODE_ALWAYS },
	{ "chroot", PLAN_NEW_ROOT },
	{ "pivot_root", PLAN_NEW_ROOT },
	{ "setns", PLAN_NEW_ROOT },
	{ "unshare", PLAN_NEW_ROOT },
};

static const struct {
	uint8_t fetch;
	uint16_t flags;
} fetches[ARG_KINDS] = {
	[ARG_FD] = { FETCH_FD, PLAN_FETCHES_FILES | PLAN_FETCHES_AT_ENTRY },
	[ARG_MAP_FD] = { FETCH_FD, PLAN_FETCHES_FILES | PLAN_FETCHES_AT_ENTRY },
	[ARG_DIRFD] = { FETCH_DIRFD, PLAN_FETCHES_FILES | PLAN_FETCHES_AT_ENTRY },
	[ARG_PATH] = { FETCH_STRING, PLAN_FETCHES_AT_ENTRY },
	[ARG_NAME] = { FETCH_STRING, PLAN_FETCHES_AT_ENTRY },
	[ARG_ARGV] = { FETCH_ARGV, PLAN_FETCHES_AT_ENTRY },
	[ARG_ADDR] = { FETCH_SOCKADDR, PLAN_FETCHES_AT_ENTRY },
	[ARG_TIME] = { FETCH_TIMESPEC, PLAN_FETCHES_AT_ENTRY },
	[ARG_ADDR_OUT] = { FETCH_SOCKADDR_OUT, PLAN_FETCHES_AT_EXIT },
	[ARG_FD_PAIR] = { FETCH_FD_PAIR_OUT, PLAN_FETCHES_AT_EXIT },
};

static void add_fetches(struct plan *plan, struct syscall_id syscall)
{
	struct syscall_layout layout = syscall_layout(syscall);

	for (size_t i = 0; i < PLAN_ARGS; i++) {
		plan->args[i] = fetches[layout.registers[i]].fetch;
		plan->flags |= fetches[layout.registers[i]].flags;
	}
	if (layout.row->result == RESULT_FD)
		plan->flags |= PLAN_RETURNS_FD | PLAN_FETCHES_AT_EXIT;
}

static void fill_abi(struct plan *plans, enum abi abi, const struct record_options *options)
{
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
		else if (!options->summary || plan->flags & PLAN_EXEC)
			add_fetches(plan, syscall);
	}
}

void plans_fill(struct settings *settings, const struct record_options *options)
{
	fill_abi(settings->plans[0], ABI_NATIVE, options);
	fill_abi(settings->plans[1], abi_compat(ABI_NATIVE), options);
}
