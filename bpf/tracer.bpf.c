// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The programs are one object, so that the hot paths inline across their files. */

#include "bpf/attach.h"
#include "bpf/faults.h"
#include "bpf/io_uring.h"
#include "bpf/sampled.h"
#include "bpf/samples.h"
#include "bpf/signals.h"
#include "bpf/switches.h"
#include "bpf/syscalls.h"
#include "bpf/tasks.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
