#pragma once

#include "base/error.h"

struct bpf_object_skeleton;

/* bpf_object__load_skeleton(), also for a process without CAP_SYS_ADMIN. */
int load_without_modules(struct bpf_object_skeleton *skeleton, struct cb_error *err);
