/* The names of values and flags in arguments. */
#pragma once

#include <stdio.h>

#include "syscalls/table.h"

/* Prints an argument of a kind that has a row in constants.c. What has no name stays a number. */
void constant_print(FILE *out, enum arg_kind kind, enum abi abi, uint64_t value);

/* Such as "ROUTE", or NULL. */
const char *netlink_protocol_name(uint32_t protocol);
