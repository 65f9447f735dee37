/* The vDSO: a library that the kernel maps into every process, and that has no file. */
#pragma once

#include "binary/binary.h"

#define VDSO_PATH "[vdso]"

/* Ours, which every 64-bit process on this machine shares. NULL on failure. */
struct binary *vdso_open_native(void);

/*
 * That of 32-bit processes, which `pid` has at `address`. If it has ended, a child is started for a
 * moment to supply one. NULL on failure.
 */
struct binary *vdso_open_compat(uint32_t pid, uint64_t address);
