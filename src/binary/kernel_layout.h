/* Where the running kernel's modules are, and the build ids of it and of them. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/vec.h"
#include "binary/build_id.h"

struct kernel_part {
	char name[64]; /* "" for the kernel itself */
	uint64_t start;
	uint64_t size;
	size_t build_id_size;
	uint8_t build_id[LONGEST_BUILD_ID_BYTES];
};

struct kernel_modules {
	VEC(struct kernel_part) all; /* by address */
};

/* Reads the lines of /proc/modules, but for those whose address is hidden. False without memory. */
bool kernel_modules_read(struct kernel_modules *modules, FILE *list);

/* Fills in the build id, if /sys has one for this name. */
void kernel_part_read_build_id(struct kernel_part *part);
