/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* How to write functions and indexes that the verifier accepts quickly. */
#pragma once

/* Verified once for each program, whatever its callers. Its pointers must be checked for NULL. */
#ifdef __bpf__
#define GLOBAL __attribute__((noinline))
#else
#define GLOBAL static
#endif
#define INLINE static inline __attribute__((always_inline))

/* `value & mask`, in a way that the compiler cannot drop before the verifier has seen it. */
#define bounded(value, mask)                       \
	({                                         \
		__u64 bounded_ = (value);          \
		asm volatile("" : "+r"(bounded_)); \
		bounded_ &(mask);                  \
	})

/* Keeps the compiler from merging a test of `value` with a loop's bound, which hides that bound. */
#define opaque(value) bounded(value, ~0ULL)

/* A bpf_loop() callback's result, from a GLOBAL function's. The verifier must see it is 0 or 1. */
#define stop_if(condition) bounded(!!(condition), 1)
