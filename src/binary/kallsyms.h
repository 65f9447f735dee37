/*
 * The kernel's functions. The kernel spends about half a microsecond on each line of
 * /proc/kallsyms, so the list is read only as far as the addresses that are asked for.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>

struct kallsyms;

/* Takes over `list`, which may be NULL. NULL when out of memory. */
struct kallsyms *kallsyms_create(FILE *list);
void kallsyms_destroy(struct kallsyms *kallsyms); /* accepts NULL */

/* The address of _text; 0 if the kernel hides its addresses from us. */
uint64_t kallsyms_text_address(struct kallsyms *kallsyms);

/*
 * The function that holds `address`, valid until the next call, or NULL. The list has no sizes: a
 * function ends where the next symbol starts. `module_start` is the start of the module that holds
 * the address, or 0 for the kernel itself and BPF programs.
 */
const char *kallsyms_find(struct kallsyms *kallsyms, uint64_t address, uint64_t module_start);
