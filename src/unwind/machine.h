/* What the unwinder knows of each processor. Registers go by their DWARF numbers. */
#pragma once

#include <stddef.h>

#include "model/event.h"

#define MAX_PRESERVED 11

struct machine {
	uint8_t word_bytes;
	uint8_t sp;
	uint8_t return_column;
	bool has_link_register; /* it is the return column */
	/* The registers that a callee gives back unchanged. The first is the frame pointer. */
	uint8_t preserved[MAX_PRESERVED];
	uint8_t preserved_count;
	uint64_t address_mask; /* clears a return address's signature */
	/* The code that a signal handler returns to, and where its stack keeps the registers. */
	const char *trampoline;
	uint8_t trampoline_bytes;
	uint16_t signal_pc_offset;
	uint16_t signal_offsets[SNAPSHOT_REGISTERS]; /* 0 for one that is not there */
};

/* NULL for an unknown ABI. */
const struct machine *machine_for(enum abi abi);

/* One frame's registers, over the copy of the stack that they point into. */
static inline bool frame_get(const struct snapshot *frame, uint64_t number, uint64_t *value)
{
	if (number >= SNAPSHOT_REGISTERS || !(frame->known_registers >> number & 1))
		return false;
	*value = frame->registers[number];
	return true;
}

static inline void frame_set(struct snapshot *frame, unsigned int number, uint64_t value)
{
	frame->registers[number] = value;
	frame->known_registers |= 1ULL << number;
}

/* Reads a word of the stack. False outside the copies. */
bool frame_load(const struct snapshot *frame, uint64_t address, uint64_t *value);
