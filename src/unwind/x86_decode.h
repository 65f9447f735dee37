/* Splits x86-64 code into instructions, as far as following the stack pointer needs. */
#pragma once

#include "base/cursor.h"

#define X86_MAX_INSTRUCTION_BYTES 15
#define X86_ESCAPE 0x100 /* added to the opcodes that follow 0f */
#define X86_VECTOR 0x200 /* the opcode of all the rest, which leave the stack alone */
#define X86_NO_REGISTER 0xff

/* Registers go by their number in the encoding. */
enum {
	X86_RSP = 4,
	X86_RBP = 5,
	X86_REGISTERS = 16
};

struct x86_instruction {
	uint16_t opcode;
	bool is_64_bit;
	uint8_t extension; /* the ModRM reg field, where it chooses the operation */
	uint8_t reg;	   /* the same as a register, or the register in the opcode */
	uint8_t rm;	   /* the other operand, if that is a register */
	uint8_t base;	   /* of a memory operand that is just a register and a displacement */
	int32_t displacement;
	int64_t immediate; /* or a jump's distance */
};

/* False for what compilers do not emit, for AVX-512, and for instructions that trap. */
bool x86_decode(struct cursor *in, struct x86_instruction *out);

/* The register that a common integer instruction overwrites, or X86_NO_REGISTER. */
uint8_t x86_destination(const struct x86_instruction *instruction);
