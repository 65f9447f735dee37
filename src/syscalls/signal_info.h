/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A signal as the kernel describes it. The BPF programs include this too. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

/* The start of a 64-bit siginfo_t, which is all that the kernel keeps. */
struct signal_info {
	__s32 number;
	__s32 error;
	__s32 code;
	__u32 padding;
	__u32 fields[8]; /* by the signal and the code: see siginfo_kind() */
};

/* What happened to a signal. Recordings store these values. */
enum signal_step {
	SIGNAL_STEP_SENT = 0, /* by this thread. In all the others the thread receives it. */
	SIGNAL_STEP_HANDLED = 1,
	SIGNAL_STEP_IGNORED = 2,
	SIGNAL_STEP_STOPPED = 3,
	SIGNAL_STEP_FATAL = 4,	       /* once for a process */
	SIGNAL_STEP_OUT_OF_MEMORY = 5, /* as the process ends: its SIGKILL was the OOM killer's */
	SIGNAL_STEPS
};
