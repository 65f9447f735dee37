/*
 * Turns a capture's stacks and scopes into chains. Its one address space has no place in any
 * process, so each frame gets a new address and is named when first used. Private to this folder.
 */
#pragma once

#include "formats/optick/capture.h"

struct optick_chains {
	const struct optick_capture *capture;
	const struct sink *sink;
	enum stack_state state; /* of a stack that is not marked incomplete */
	struct intern frames;
	uint64_t user[MAX_USER_FRAMES];
	uint64_t kernel[MAX_KERNEL_FRAMES];
};

/* Free `frames` afterwards. */
void optick_chains_init(struct optick_chains *chains, const struct optick_capture *capture,
			const struct sink *sink);

/* Maps the new addresses in the process of `at`, and in the kernel. */
int optick_chains_map(struct optick_chains *chains, const struct event *at, struct cb_error *err);

/* Sets the event's chain, which lasts until the next call. */
int optick_chain(struct optick_chains *chains, const struct optick_stack *stack,
		 struct event *event, struct cb_error *err);

int optick_scope_address(struct optick_chains *chains, uint32_t description, const struct event *at,
			 uint64_t *address, struct cb_error *err);
