/* Each distinct frame and stack, kept once. Both live as long as their table and never move. */
#pragma once

#include "model/processes.h"

struct frame {
	const struct module *module; /* NULL for an address in no mapping */
	uint64_t offset;	     /* see struct name_event; without a module, the address */
	uint32_t index;		     /* dense, in the order of first use */
	bool is_exact;		     /* see struct chain */
	bool is_kernel;
	/* The function that holds the code; without one, "redis-server+0x65164" or "0x7f12". */
	const char *name;
	/* Inlined functions, innermost first, then the one above. None without a function. */
	const struct source_location *locations;
	uint32_t location_count;
};

struct stack {
	uint32_t index; /* dense, in the order of first use */
	enum stack_state state;
	uint32_t count;
	uint32_t kernel_count;
	const struct frame *const *frames; /* leaf first: the kernel's, then the user's */
	const struct stack *user;	   /* the same without the kernel's; may be itself */
};

/* What the table remembers of one process's addresses. All zeroes is empty. */
struct address_space {
	uint64_t generation;
	struct map stacks;	  /* by a hash of the user addresses */
	struct map jit_frames[2]; /* by is_exact and address */
};

void address_space_deinit(struct address_space *space);

struct stacks {
	struct intern frames;
	struct intern stacks;
	struct intern strings;
	struct map with_kernel; /* by a hash of a user stack and the kernel addresses */
	VEC(const void *) key;
	const struct stack *empty; /* no frames, STACK_NOT_TAKEN */
};

int stacks_init(struct stacks *table, struct cb_error *err);
void stacks_deinit(struct stacks *table);

/* Takes a frame's name. `space` is that of the event's process; only JIT code needs one. */
int stacks_name(struct stacks *table, struct address_space *space, const struct module *module,
		const struct name_event *name, struct cb_error *err);

/* The stack for a chain of process `pid`. NULL when out of memory. */
const struct stack *stacks_resolve(struct stacks *table, struct address_space *space,
				   const struct processes *processes, uint32_t pid,
				   const struct chain *chain);

static inline size_t stacks_count(const struct stacks *table)
{
	return table->stacks.values.count;
}

static inline const struct stack *stacks_at(const struct stacks *table, size_t index)
{
	return table->stacks.values.items[index];
}

static inline size_t frames_count(const struct stacks *table)
{
	return table->frames.values.count;
}

static inline const struct frame *frames_at(const struct stacks *table, size_t index)
{
	return table->frames.values.items[index];
}
