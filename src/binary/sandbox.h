/*
 * Runs libdw on the files of traced programs in a worker process, which has no privileges, is
 * handed descriptors, and has limits on its time and memory. For one thread.
 */
#pragma once

#include "binary/binary.h"
#include "binary/worker.h"

#define MAX_ANSWER_BYTES (40 * 1024)

/* What runs in the worker, for each file. */
struct parser {
	/* `companion` may be NULL. Both outlive the result, which may be NULL too. */
	void *(*open)(struct binary *binary, struct binary *companion, uint64_t max_bytes);
	/* Returns the size of the answer. `attached` is NULL unless the question came with it. */
	size_t (*answer)(void *state, uint64_t question, struct binary *attached, void *answer);
	void (*close)(void *state);
};

/* Set the limits and leave the rest zero. The worker starts at the first question. */
struct sandbox {
	uint64_t timeout_ns;	   /* for one answer */
	uint64_t max_memory_bytes; /* for all files together */
	struct worker worker;
	uint64_t starts;
	uint64_t last_id;
};

void sandbox_deinit(struct sandbox *sandbox);

/* Set the first five fields and leave the rest zero. All that they point to is borrowed. */
struct parsed_file {
	struct sandbox *sandbox; /* NULL to parse in this process, as fuzzers do */
	const struct parser *parser;
	struct binary *binary;
	struct binary *companion;
	uint64_t max_bytes;

	void *state;
	uint64_t id;	 /* 0 while it is not open */
	uint64_t start;	 /* of the worker that has it open */
	bool has_failed; /* its worker died or did not start, and it is not tried again */
};

/* Gives the size of the answer, or 0. An answer from the worker is untrusted. */
size_t parsed_file_ask(struct parsed_file *file, uint64_t question, struct binary *attached,
		       void *answer, size_t capacity);

/* Frees what has been parsed. The next question opens the file again. */
void parsed_file_close(struct parsed_file *file);
