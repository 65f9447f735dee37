/* The text of one value, in a register or in memory. Private to this folder. */
#pragma once

#include <stdio.h>

#include "syscalls/structures.h"

/* A number of any kind. `value` has no bits beyond the width that it had. */
void value_print(FILE *out, enum arg_kind kind, enum abi abi, uint64_t value);

/* "<name>", after a descriptor. */
void fd_name_print(FILE *out, const char *name, bool is_cut);

/* Any bytes in quotes, with C's escapes. */
void bytes_print(FILE *out, const void *bytes, size_t size, bool is_cut);

/* Where the names of the descriptors in some memory are: the DETAIL_LISTED items of a slot. */
struct fd_names {
	struct details details;
	char slot;
};

void listed_fd_print(FILE *out, int32_t fd, struct fd_names names);

/* One structure, or one number of `kind`, from the start of `memory`. */
void structure_print(FILE *out, enum arg_kind kind, struct memory memory, struct fd_names names);

/* What an argument points to. False, with nothing printed, if the details do not have it. */
bool pointee_print(FILE *out, const struct call_text *call, int index, struct argument argument);

/* What poll and select found, to follow their result. */
void readiness_print(FILE *out, const struct call_text *call);

/* For pointee_print(): the arguments of readv, sendmsg and their kin, from a typed slot. */
bool iovecs_print(FILE *out, enum abi abi, struct details details, char slot);
bool messages_print(FILE *out, enum abi abi, struct details details, char slot, bool is_list,
		    uint64_t count);
