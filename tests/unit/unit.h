/* cmocka, with the headers that it wants before it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/hash.h"

/* A seeded sequence for property tests. */
static inline uint64_t next_random(uint64_t *seed)
{
	return hash_add(1, ++*seed);
}
