/* The stubs through which a file calls into libraries. They have no symbols of their own. */
#pragma once

#include "binary/location.h"
#include "binary/sections.h"

/* The mangled name of the function that the stub at `address` jumps to. For x86-64 only. */
bool plt_find(const struct sections *sections, uint64_t address, char name[MAX_NAME_BYTES]);
