/*
 * The rows of a file's call frame information: .eh_frame, then .debug_frame. A small table can make
 * libdw take gigabytes, so it runs in a sandbox.
 */
#pragma once

#include <elfutils/libdw.h>

#include "binary/sandbox.h"
#include "model/event.h"

#define CFI_ROW_OPS 128

/* Where the caller's value of a register is. */
struct cfi_place {
	enum {
		PLACE_NOT_SAVED,
		PLACE_UNDEFINED,
		PLACE_AT_CFA_OFFSET,
		PLACE_ELSEWHERE
	} kind;
	int16_t offset; /* 0 unless PLACE_AT_CFA_OFFSET */
	/* Its expression, among the row's operations. There are none if it cannot be had. */
	uint8_t first_op;
	uint8_t op_count;
};

struct cfi_row {
	uint64_t table_bytes; /* roughly, the memory that the file's tables take by now */
	uint8_t is_found;
	uint8_t is_signal;
	uint8_t return_column; /* below SNAPSHOT_REGISTERS */
	struct cfi_place cfa;
	struct cfi_place registers[SNAPSHOT_REGISTERS];
	Dwarf_Op ops[CFI_ROW_OPS];
};

/* `sandbox` may be NULL. The binary must outlive the result, which parsed_file_close() ends. */
struct parsed_file cfi_open(struct binary *binary, struct sandbox *sandbox);

/* False if no entry covers the address. `table_bytes` is set either way. */
bool cfi_find(struct parsed_file *cfi, uint64_t address, struct cfi_row *out);
