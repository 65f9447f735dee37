/* -e, --failed and --slower-than, for every command that takes them. */
#pragma once

#include <argp.h>

/* A child parser whose input is a zeroed struct syscall_filter. */
extern const struct argp filter_flags;
