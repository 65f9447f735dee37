/* How to get from the frame at one address to its caller's. */
#pragma once

#include "unwind/machine.h"

enum frame_kind {
	FRAME_UNDESCRIBED, /* no table covers it; a frame pointer is tried, and checked */
	FRAME_PLAIN,	   /* the fields below say it all */
	FRAME_COMPLEX,	   /* it takes the table's expressions */
	FRAME_SIGNAL,	   /* the kernel's signal frame lies at sp */
	FRAME_END,	   /* a thread's entry point */
	FRAME_STOP,	   /* the caller cannot be found */
};

/* Where a FRAME_PLAIN frame that has moved to another stack left its sp. Its rule starts there. */
enum stack_switch {
	SWITCH_NONE,
	SWITCH_TO_SLOT, /* in the word at sp + slot_offset */
	SWITCH_TO_FP,	/* in the frame pointer */
	/* The rest are Go's, and use struct go_position. */
	SWITCH_TO_GOROUTINE,
	SWITCH_TO_SYSTEM, /* a callback from C, which saves the former system_sp in its slot */
	SWITCH_TO_GROWER, /* morestack: the function that called it is in the goroutine's record */
	SWITCH_NEVER,	  /* the scheduler, which has left the goroutine for good */
};

struct frame_rule {
	uint8_t kind;	      /* enum frame_kind */
	uint8_t stack_switch; /* enum stack_switch */
	uint16_t slot_offset;
	bool is_signal;	  /* the caller was interrupted and made no call */
	bool is_inferred; /* from the code, not from a table: the walk checks it */
	uint8_t cfa_register;
	int32_t cfa_offset;		 /* the CFA is the caller's sp */
	int16_t return_offset;		 /* from the CFA; 0 for the link register */
	int16_t saved_at[MAX_PRESERVED]; /* from the CFA, as in struct machine; 0 if unchanged */
};

static inline struct frame_rule frame_pointer_rule(const struct machine *machine)
{
	int16_t word = machine->word_bytes;

	return (struct frame_rule){ .kind = FRAME_PLAIN,
				    .cfa_register = machine->preserved[0],
				    .cfa_offset = 2 * word,
				    .return_offset = -word,
				    .saved_at = { -2 * word } };
}
