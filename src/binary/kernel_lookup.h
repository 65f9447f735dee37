/*
 * Has the running kernel name one address at a time, which spares reading /proc/kallsyms (60 ms),
 * and is right for modules and BPF programs that were loaded a moment ago.
 */
#pragma once

#include <stdint.h>

struct kernel_lookup;

/* NULL without CAP_BPF and CAP_PERFMON. */
struct kernel_lookup *kernel_lookup_create(void);
void kernel_lookup_destroy(struct kernel_lookup *lookup); /* accepts NULL */

/* The symbol that holds `address`, valid until the next call, or NULL. */
const char *kernel_lookup_find(struct kernel_lookup *lookup, uint64_t address);
