#include "model/deaths.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/units.h"
#include "syscalls/signals.h"

void death_follow(struct death *death, const struct signal_event *signal)
{
	if (signal->step == SIGNAL_STEP_FATAL) {
		death->info = signal->info;
		death->sender_pid = signal->other_pid;
	} else if (signal->step == SIGNAL_STEP_OUT_OF_MEMORY) {
		death->is_out_of_memory = true;
		death->memory_limit_bytes = signal->memory_limit_bytes;
	}
}

bool process_was_killed(const struct traced_process *process)
{
	return process->has_status && WIFSIGNALED(process->wait_status);
}

bool signal_is_crash(const struct signal_info *info, uint32_t sender_pid, uint32_t pid)
{
	return (!sender_pid || sender_pid == pid) &&
	       (info->number == SIGABRT || info->number == SIGSYS ||
		siginfo_kind(info->number, 1) == ARG_SIGINFO_FAULT);
}

bool process_has_crashed(const struct traced_process *process)
{
	struct signal_info info = { WTERMSIG(process->wait_status) };

	return process_was_killed(process) &&
	       signal_is_crash(&info, process->death.sender_pid, process->pid);
}

struct death_text death_cause(const struct traced_process *process)
{
	const struct death *death = &process->death;
	int signal = WTERMSIG(process->wait_status);
	struct syscall_name name = signal_name(signal);
	struct syscall_name code = signal_code_name(signal, death->info.code);
	struct death_text out;
	uint64_t address;

	if (death->is_out_of_memory && death->memory_limit_bytes)
		snprintf(out.text, sizeof(out.text),
			 "the OOM killer (out of memory at its cgroup's limit of %s)",
			 format_size(death->memory_limit_bytes).text);
	else if (death->is_out_of_memory)
		snprintf(out.text, sizeof(out.text), "the OOM killer (out of memory)");
	else if (death->info.number != signal)
		snprintf(out.text, sizeof(out.text), "%s", name.text);
	else if (signal_fault_address(&death->info, &address))
		snprintf(out.text, sizeof(out.text), "%s (%s) at address 0x%" PRIx64, name.text,
			 code.text, address);
	else if (death->sender_pid == process->pid && signal == SIGPIPE)
		snprintf(out.text, sizeof(out.text), "SIGPIPE (its reader has gone)");
	else if (death->sender_pid == process->pid)
		snprintf(out.text, sizeof(out.text), "%s, which it raised itself", name.text);
	else if (death->sender_pid)
		snprintf(out.text, sizeof(out.text), "%s from pid %u", name.text,
			 death->sender_pid);
	else
		snprintf(out.text, sizeof(out.text), "%s (%s)", name.text, code.text);
	return out;
}
