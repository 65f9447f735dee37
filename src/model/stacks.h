/* Each distinct frame and stack, kept once. Both live as long as their table and never move. */
#pragma once

#include "model/processes.h"

enum code_kind {
	CODE_NATIVE, /* also an address in no mapping */
	CODE_KERNEL,
	CODE_JIT,
	CODE_INTERPRETED,
};

struct frame {
	const struct module *module; /* NULL for an address in no mapping */
	uint64_t offset;	     /* see struct name_event; without a module, the address */
	uint32_t index;		     /* dense, in the order of first use */
	bool is_exact;		     /* see struct chain */
	enum code_kind kind;
	/* The function that holds the code; without one, "redis-server+0x65164" or "0x7f12". */
	const char *name;
	/* Inlined functions, innermost first, then the one above. None without a function. */
	const struct source_location *locations;
	uint32_t location_count;
	/* The resolver's: when it last looked for the name, and the last part that was given it. */
	uint32_t lookup_epoch;
	uint32_t sent_part;
};

struct stack {
	uint32_t index; /* dense, in the order of first use */
	enum stack_state state;
	uint32_t count;
	uint32_t kernel_count;
	const struct frame *const *frames; /* leaf first: the kernel's, then the user's */
	const struct stack *user;	   /* the same without the kernel's; may be itself */
};

struct stacks {
	struct intern frames;
	struct intern stacks;
	struct intern strings;
	/* Two processes never share a JIT frame, even one with the same address and name. */
	bool keeps_jits_apart;
	bool shows_native; /* stacks keep the frames of interpreters */
	struct map hosts;  /* a set of the modules that were seen to run a language's frames */
	const struct stack *empty; /* no frames, STACK_NOT_TAKEN */
};

int stacks_init(struct stacks *table, struct cb_error *err);
void stacks_deinit(struct stacks *table);

/*
 * The frame at an offset of a module, or at an address without one. JIT code means something only
 * in `process`; nothing else needs one. NULL when out of memory.
 */
struct frame *stacks_frame(struct stacks *table, struct process *process,
			   const struct module *module, uint64_t offset, bool is_exact);

/*
 * Gives a frame its name, which has at least one location. JIT code that had another name becomes
 * a new frame, so that earlier stacks keep the old one. NULL when out of memory.
 */
struct frame *stacks_name(struct stacks *table, struct process *process, struct frame *frame,
			  const struct name_event *name);

/* Room for a stack's frames, leaf first. */
struct frame_list {
	uint64_t shape; /* set by stacks_intern() */
	const struct frame *frames[MAX_KERNEL_FRAMES + MAX_USER_FRAMES];
};

/*
 * The one stack with the list's first `count` frames. With a `user` stack, those are the kernel's
 * and that stack's are added to the list. Without one, an interpreter's own are taken out of it.
 * NULL when out of memory.
 */
const struct stack *stacks_intern(struct stacks *table, struct frame_list *list, uint32_t count,
				  enum stack_state state, const struct stack *user);

/* This table's equal of another's stack of user frames in `process`. NULL when out of memory. */
const struct stack *stacks_copy(struct stacks *table, struct processes *processes,
				struct process *process, const struct stack *stack);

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
