/* A call as strace would write it. The text is valid UTF-8 and safe for a terminal. */
#pragma once

#include <stdio.h>

#include "syscalls/abi.h"
#include "syscalls/details.h"
#include "syscalls/signal_info.h"

/* AT_FDCWD</srv>, "log", O_WRONLY|O_CREAT, 0644 */
void call_text_print_args(FILE *out, const struct call_text *call);

/* "3</srv/log>", "-1 ENOENT (No such file or directory)", "? ERESTARTSYS (interrupted)" */
void call_text_print_result(FILE *out, const struct call_text *call);

/* {si_signo=SIGTERM, si_code=SI_USER, si_pid=4711, si_uid=0} */
void signal_info_print(FILE *out, const struct signal_info *info);
