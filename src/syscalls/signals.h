/* What a signal's siginfo says. */
#pragma once

#include "syscalls/signal_info.h"
#include "syscalls/syscalls.h"
#include "syscalls/table.h"

/* Such as "SI_USER" or "SEGV_MAPERR"; the number itself for a code without a name. */
struct syscall_name signal_code_name(int signal, int code);

/* The structure that has the fields of such a siginfo. */
enum arg_kind siginfo_kind(int signal, int code);

/* False unless the processor raised it for an address. */
bool signal_fault_address(const struct signal_info *info, uint64_t *address);

/* "handled", "ignored", "stopped" or "fatal". */
const char *signal_step_name(enum signal_step step);
