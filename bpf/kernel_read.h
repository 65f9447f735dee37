/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Makes BPF_CORE_READ() a plain load where the kernel allows it. A helper call for each field was
 * most of the cost of naming a descriptor.
 */
#pragma once

#include "vmlinux/tasks.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/libbpf_version.h>

#if LIBBPF_MAJOR_VERSION < 1
#error "libbpf 1.0 or later is needed (Debian 12, Ubuntu 24.04). Or use `make static` from there."
#endif

/* The verifier turns it into a move, and a load that faults then yields 0. */
#ifndef bpf_core_cast /* libbpf 1.4 declares the function along with this macro */
extern void *bpf_rdonly_cast(const void *address, __u32 type_id) __ksym __weak;
#endif

/* libbpf 1.1 cannot ask whether that function exists. This type came one release after it. */
struct bpf_rb_root {
	__u64 opaque[2];
};

#define is_linux_6_3() bpf_core_type_exists(struct bpf_rb_root) /* or later */

/* Any type that starts with a 64-bit number would do. */
struct __kernel_timespec {
	long long tv_sec;
} KERNEL_TYPE;

/* src/record/kernel_types.c supplies the value. */
enum kernel_type_id {
	KERNEL_TIMESPEC_ID
};

static __always_inline long read_kernel(void *to, __u32 size, const void *from)
{
	if (size > sizeof(__u64) || !is_linux_6_3())
		return bpf_probe_read_kernel(to, size, from);

	struct __kernel_timespec *typed =
		bpf_rdonly_cast(from, bpf_core_enum_value(enum kernel_type_id, KERNEL_TIMESPEC_ID));
	__u64 word = typed->tv_sec;

	__builtin_memcpy(to, &word, size <= sizeof(word) ? size : 0);
	return 0;
}

#undef bpf_core_read
#define bpf_core_read(to, size, from) \
	read_kernel(to, size, (const void *)__builtin_preserve_access_index(from))
