/* The operations of io_uring and of Linux aio, which are no syscalls: their names and traits. */
#pragma once

#include "syscalls/filter.h"
#include "syscalls/operation_ids.h"

struct operation_id {
	uint8_t interface; /* enum operation_interface */
	uint8_t opcode;	   /* the kernel's own number, or OPCODE_UNKNOWN */
};

struct operation_name {
	char text[32];
};

/* "readv", "opcode_99", or "unknown". */
struct operation_name operation_name(struct operation_id id);
/* With its interface: "io_uring:readv". */
struct operation_name operation_title(struct operation_id id);
const char *operation_interface_name(struct operation_id id);

/* Bits of enum operation_traits. */
uint8_t operation_traits(struct operation_id id);

/* The errno of a result, or 0. A timer that expires has not failed. */
int operation_error(struct operation_id id, int64_t result);

/* Whether a thread can wait in this syscall for the interface's operations. */
bool syscall_awaits_operations(struct syscall_id syscall, enum operation_interface interface);

/* -e keeps an interface's operations if it keeps the syscall that submits them. */
bool filter_keeps_interface(const struct syscall_filter *filter,
			    enum operation_interface interface);
bool filter_keeps_operation(const struct syscall_filter *filter, struct operation_id id,
			    struct details details, int64_t result, uint64_t duration_ns);
