/* A syscall's number means something only together with its calling convention. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SYSCALL_ARGS 6
#define SYSCALL_NUMBERS 512 /* only the few private calls of arm have larger numbers */

enum abi {
	ABI_UNKNOWN,
	ABI_X86_64,
	ABI_I386,
	ABI_ARM64,
	ABI_ARM,
	ABI_COUNT
};

#if defined(__x86_64__)
#define ABI_NATIVE ABI_X86_64
#elif defined(__aarch64__)
#define ABI_NATIVE ABI_ARM64
#else
#error "callboard supports x86-64 and arm64"
#endif

struct syscall_id {
	enum abi abi;
	int32_t number; /* whatever the program passed */
};

static inline bool abi_is_32_bit(enum abi abi)
{
	return abi == ABI_I386 || abi == ABI_ARM;
}

/* The convention of 32-bit programs on a kernel whose own is `abi`. */
static inline enum abi abi_compat(enum abi abi)
{
	return abi == ABI_X86_64 ? ABI_I386 : abi == ABI_ARM64 ? ABI_ARM : abi;
}
