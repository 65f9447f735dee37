/*
 * The namer's part for code in files. It holds the files that processes map, reads a file's tables
 * when a frame first needs them, and keeps descriptors and memory within limits.
 */
#pragma once

#include "resolve/names/frame.h"

struct namer_options {
	/*
	 * The stream comes from this machine, now. The namer then adds the kernel's mappings before
	 * the first event, drops the tracer's own frames from the kernel stacks of switches, reads
	 * perf maps, and takes binaries from the mmap events. Otherwise it finds them by path and
	 * build id.
	 */
	bool is_live;
	bool save_binaries; /* copy those that the host cannot reach into perf's build-id cache */
};

struct file_names;

int file_names_create(const struct namer_options *options, struct file_names **out,
		      struct cb_error *err);
void file_names_destroy(struct file_names *files); /* accepts NULL */

/* Takes a reference to the file of an mmap event. */
int file_names_add(struct file_names *files, struct module *module, struct binary *binary,
		   struct cb_error *err);

/*
 * Sets `out` to a frame's functions, which are valid until the next call. Returns 1 if the file
 * has turned out to be lost: it is gone since we let go of it, or has been overwritten.
 */
int file_names_find(struct file_names *files, const struct wanted_frame *frame,
		    const struct code_locations **out, struct cb_error *err);

/* Names the variable at an address after `mapping`, of the same file. Otherwise `name` stays. */
int file_names_variable(struct file_names *files, uint32_t pid, const struct mapping *mapping,
			uint64_t address, char name[MAX_NAME_BYTES], struct cb_error *err);

/* Changes when a module gains a file: its frames need a new look. */
uint64_t file_names_generation(const struct file_names *files);

/* Lets go of the files that no process has mapped for a while. */
void file_names_expire(struct file_names *files, const struct processes *processes,
		       uint64_t time_ns);
