/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What CPython's reader and the recorder share. */
#pragma once

#include "bpf/runtime_abi.h"

#define STRING_IS_COMPACT 8
#define STRING_IS_ASCII 16

/* The words of a struct runtime_layout. Numbers without a unit are offsets in CPython's structs. */
struct python_layout {
	/* The interpreter's loop, and the part that the compiler may have moved out of it. */
	struct {
		__u64 start, size;
	} loop[2];
	__u64 code_type; /* PyCode_Type, once the reader has met it */
	__u32 key_slot;	 /* where the reader found a thread state, plus one */
	__u8 minor_version;
	struct {
		__u8 id, frame;
		__u8 has_cframe, cframe_frame; /* `frame` leads to a _PyCFrame, which has it */
	} thread;
	struct {
		__u16 window_bytes; /* to read below a frame, in the hope of its callers */
		__u8 header_bytes, previous, code, position;
		__u8 position_scale; /* the position is an int of this unit; or if 0, a pointer */
		__u8 copy_index;     /* tlbc_index, or 0 */
		/* The loop was entered for a frame whose byte at `mark` is at least `entry_mark`.
		 */
		__u8 mark, entry_mark;
		__u8 entry_is_shim; /* such a frame has no function of its own */
	} frame;
	struct {
		__u8 header_bytes, name, file, lines, first_line, constants;
		__u8 version; /* or 0 */
		__u8 copies;  /* co_tlbc */
	} code;
	struct {
		__u8 size, bytes_data;
	} object;
	struct {
		__u8 flags_shift, ascii_data, wide_data;
	} string;
};

/* A runtime frame has its code object's address in `code`, and a hash of its header in `extra`. */
enum python_frame_flags {
	PYTHON_ENTRY = 1 << 0, /* the outermost of those that one call of the loop runs */
	PYTHON_SHIM = 1 << 1,
	PYTHON_OUTERMOST = 1 << 2,
};

/*
 * With `-X perf`, each function is entered through a copy of four instructions that keep no frame
 * pointer on x86-64. From the four bytes at a frame's address, this gives the distance from its
 * stack pointer to its caller's; or 0 if they are not one of those instructions.
 */
static inline __attribute__((always_inline)) __u32 trampoline_frame_bytes(__u32 code)
{
	if (code == 0x08c48348 /* add $8, %rsp */ || code == 0x8348d1ff /* call *%rcx */)
		return 16;
	return code == 0x08ec8348 /* sub $8, %rsp */ || (code & 0xff) == 0xc3 /* ret */ ? 8 : 0;
}

#define PYTHON_NAME_BYTES 511
#define PYTHON_FILE_BYTES 1023
#define PYTHON_LINES_BYTES 8191

struct python_text {
	__u32 bytes;
	__u16 width;  /* of a character */
	__u16 is_cut; /* the recorder may be able to read more */
};

/* The data of a code record. */
struct python_code {
	__u32 first_line;
	__u32 is_final; /* the recorder has read what it could */
	struct python_text name, file, lines;
	__u8 data[]; /* those three */
};
