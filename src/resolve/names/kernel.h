/* The namer's part for the kernel: its mappings and the names of its functions. */
#pragma once

#include "binary/kallsyms.h"
#include "binary/kernel_lookup.h"
#include "resolve/names/frame.h"

#define MAX_TRACER_FRAMES 8

/* All zeroes is ready for use. */
struct kernel_names {
	struct kallsyms *kallsyms;
	bool tried_lookup;
	struct kernel_lookup *lookup;
	bool has_build_id;
	struct build_id build_id;
	/* The last stack's frames of tracing, and the one after them. They seldom differ. */
	uint64_t tracer_frames[MAX_TRACER_FRAMES + 1];
	uint32_t tracer_count;
};

void kernel_names_deinit(struct kernel_names *kernel);

/* Sends mmap events for the running kernel and its modules. */
int kernel_send_mappings(struct kernel_names *kernel, uint64_t time_ns, const struct sink *sink,
			 struct cb_error *err);

/*
 * The function at `address`, valid until the next call, or NULL. A recording's kernel is named
 * only if it is the running one, perhaps at another address; its modules are not.
 */
const char *kernel_function(struct kernel_names *kernel, const struct mapping *mapping,
			    uint64_t address, bool is_live);

/* How many frames at the leaf of a tracepoint's live stack are those of tracing itself. */
uint32_t kernel_tracer_frames(struct kernel_names *kernel, const struct chain *chain);
