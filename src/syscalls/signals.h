/* What a signal's siginfo says. */
#pragma once

#include "syscalls/syscalls.h"
#include "syscalls/table.h"

/* Such as "SI_USER" or "SEGV_MAPERR"; the number itself for a code without a name. */
struct syscall_name signal_code_name(int signal, int code);

/* The structure that has the fields of such a siginfo. */
enum arg_kind siginfo_kind(int signal, int code);
