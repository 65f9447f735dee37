/* Finds the unwind rule at an offset of a mapped file, and remembers it. For one thread. */
#pragma once

#include "binary/binaries.h"
#include "unwind/tables.h"

#define MAX_FILE_KEYS 4
#define CACHED_RULES 32768

/* The unwinder's entry in its cache of binaries. */
struct unwind_file {
	struct cached_binary cached;
	struct tables *tables; /* NULL until a rule is needed */
	/* For the recorder: what BPF calls this file. Each copy of it has another key. */
	struct file_key {
		uint64_t key;
		uint64_t offset_bias; /* what BPF's offsets are greater than the file's */
	} file_keys[MAX_FILE_KEYS];
};

struct unwinder {
	struct binaries binaries; /* the owner opens and expires these */
	struct sandbox sandbox;
	uint64_t lookups;
	struct cached_rule {
		uint64_t key;
		struct frame_rule rule;
	} rules[CACHED_RULES];
};

/* `is_live` says that the pids are of this machine. */
int unwinder_create(bool is_live, struct unwinder **out, struct cb_error *err);
void unwinder_destroy(struct unwinder *unwinder); /* accepts NULL */

/* The file of one of the process's mappings. NULL for NULL, and for anonymous memory. */
struct unwind_file *unwinder_file(struct unwinder *unwinder, const struct process *process,
				  const struct mapping *mapping);

/* NULL if there are none. They last until the next call of a function here. */
struct tables *unwinder_tables(struct unwinder *unwinder, struct unwind_file *file);

/* As tables_rule(). `file` may be NULL. */
struct frame_rule unwinder_rule(struct unwinder *unwinder, struct unwind_file *file,
				const struct machine *machine, uint64_t offset, bool is_exact);
