/* The numbers of signals and of their codes are the same in every ABI that we know. */
#include "syscalls/signals.h"

#include <signal.h>
#include <stdio.h>

#include "base/numbers.h"

#define MAX_CODE 10

/* The signals that the kernel raises with a reason, and those reasons from code 1 on. */
static const struct {
	uint8_t kind;
	const char *prefix;
	const char *codes[MAX_CODE];
} reasons[] = {
	[SIGILL] = { ARG_SIGINFO_FAULT,
		     "ILL_",
		     { "ILLOPC", "ILLOPN", "ILLADR", "ILLTRP", "PRVOPC", "PRVREG", "COPROC",
		       "BADSTK" } },
	[SIGTRAP] = { ARG_SIGINFO_FAULT,
		      "TRAP_",
		      { "BRKPT", "TRACE", "BRANCH", "HWBKPT", "UNK", "PERF" } },
	[SIGBUS] = { ARG_SIGINFO_FAULT,
		     "BUS_",
		     { "ADRALN", "ADRERR", "OBJERR", "MCEERR_AR", "MCEERR_AO" } },
	[SIGFPE] = { ARG_SIGINFO_FAULT,
		     "FPE_",
		     { "INTDIV", "INTOVF", "FLTDIV", "FLTOVF", "FLTUND", "FLTRES", "FLTINV",
		       "FLTSUB" } },
	[SIGSEGV] = { ARG_SIGINFO_FAULT,
		      "SEGV_",
		      { "MAPERR", "ACCERR", "BNDERR", "PKUERR", "ACCADI", "ADIDERR", "ADIPERR",
			"MTEAERR", "MTESERR", "CPERR" } },
	[SIGCHLD] = { ARG_SIGINFO_CHILD_SIGNAL,
		      "CLD_",
		      { "EXITED", "KILLED", "DUMPED", "TRAPPED", "STOPPED", "CONTINUED" } },
	[SIGIO] = { ARG_SIGINFO_POLL, "POLL_", { "IN", "OUT", "MSG", "ERR", "PRI", "HUP" } },
	[SIGSYS] = { ARG_SIGINFO_SECCOMP, "SYS_", { "SECCOMP", "USER_DISPATCH" } },
};

struct syscall_name signal_code_name(int signal, int code)
{
	/* From code 0 downwards. */
	static const char *const senders[] = { "USER",	  "QUEUE", "TIMER", "MESGQ",
					       "ASYNCIO", "SIGIO", "TKILL", "DETHREAD" };
	struct syscall_name name;

	if (code == SI_KERNEL)
		snprintf(name.text, sizeof(name.text), "SI_KERNEL");
	else if (code <= 0 && code > -(int)ARRAY_SIZE(senders))
		snprintf(name.text, sizeof(name.text), "SI_%s", senders[-code]);
	else if ((size_t)signal < ARRAY_SIZE(reasons) && code > 0 && code <= MAX_CODE &&
		 reasons[signal].codes[code - 1])
		snprintf(name.text, sizeof(name.text), "%s%s", reasons[signal].prefix,
			 reasons[signal].codes[code - 1]);
	else
		snprintf(name.text, sizeof(name.text), "%d", code);
	return name;
}

enum arg_kind siginfo_kind(int signal, int code)
{
	if (code == SI_USER || code == SI_TKILL)
		return ARG_SIGINFO_KILL;
	if (code == SI_TIMER)
		return ARG_SIGINFO_TIMER;
	if (code == SI_SIGIO)
		return ARG_SIGINFO_POLL;
	if (code < 0)
		return ARG_SIGINFO_QUEUE;
	if (signal == SIGCHLD && code == CLD_EXITED)
		return ARG_SIGINFO_CHILD_EXIT;
	if ((size_t)signal >= ARRAY_SIZE(reasons) || !reasons[signal].kind ||
	    (code == SI_KERNEL && reasons[signal].kind != ARG_SIGINFO_FAULT))
		return ARG_SIGINFO;
	return reasons[signal].kind;
}

bool signal_fault_address(const struct signal_info *info, uint64_t *address)
{
	memcpy(address, info->fields, sizeof(*address));
	return info->code != SI_KERNEL &&
	       siginfo_kind(info->number, info->code) == ARG_SIGINFO_FAULT;
}

const char *signal_step_name(enum signal_step step)
{
	static const char *const names[SIGNAL_STEPS] = { "sent",    "handled", "ignored",
							 "stopped", "fatal",   "fatal" };

	return names[step];
}
