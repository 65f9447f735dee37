/*
 * What the support for one language runtime provides, and what it may use. All of it runs on the
 * thread that tracks processes. Whatever is read from a process or its files is untrusted.
 */
#pragma once

#include "bpf/runtime_abi.h"
#include "model/languages.h"
#include "model/processes.h"
#include "runtimes/exports.h"
#include "unwind/walk.h"

struct runtimes;

/* A traced process in which a runtime was found. */
struct runtime_process {
	struct runtimes *runtimes;
	const struct runtime *runtime;
	uint32_t pid;
	uint32_t parent_pid; /* of a forked child */
	/* The kernel has a copy while `is_ready`, and a forked child starts with one. */
	struct runtime_layout layout;
	bool is_ready;
	void *state; /* the runtime's own; NULL in a forked child */
	/* The rest belongs to runtimes.c. */
	struct map codes;
	uint64_t code_bytes;
	int memory_fd;
	struct memory_line *lines;
	uint64_t shares_since_ns;
	bool has_module; /* the stream knows that it maps its language's module */
};

/* The data of a code record. */
struct runtime_code {
	uint32_t bytes;
	uint64_t data[];
};

/* A stack whose native frames are all known. Both lists start at the leaf. */
struct unmerged_stack {
	uint32_t tid;
	const struct process *mappings;
	const uint64_t *native;
	uint32_t native_count;
	bool leaf_is_exact;
	bool is_whole;
	const struct runtime_frame *frames;
	uint32_t frame_count;
};

/* The stack as it will be recorded. */
struct merged_stack {
	bool is_cut;	  /* frames are missing, so it counts as incomplete */
	bool lacks_names; /* for now: the kernel is to send this stack again */
	/* The rest belongs to runtimes.c. */
	struct source_frames *source_frames;
	uint64_t *frames;
	uint32_t count;
	bool awaits_exact_leaf;
	bool has_source;
	bool ends_in_unknown;
};

/* A frame that the walk over a copied stack has reached. */
struct crossing {
	struct snapshot *frame;
	const struct mapping *mapping;
	bool is_exact;
	const uint64_t *native; /* those before it */
	uint32_t native_count;
	/* The reader's frames. The runtime adds those that the reader did not see. */
	struct runtime_frame frames[MAX_RUNTIME_FRAMES];
	uint32_t frame_count;
};

struct runtime {
	enum runtime_kind kind;
	enum language language;
	const char *marker; /* a symbol that the file which holds the runtime exports */
	/*
	 * Optional: how the names of programs start that always load this runtime. It also says
	 * that one run's layout serves the next, until that has its own.
	 */
	const char *program_prefix;
	/*
	 * The process has mapped that file, and `bias` turns the file's addresses into its own.
	 * Sets `layout.words`, and `is_ready` if they are complete. False for an unknown version.
	 */
	bool (*attach)(struct runtime_process *process, const struct exports *exports,
		       uint64_t bias);
	/* Optional. Does its reader's work for a thread that sleeps, and returns the count. */
	uint32_t (*read_sleeper)(struct runtime_process *process, uint64_t thread_pointer,
				 struct runtime_frame frames[MAX_RUNTIME_FRAMES]);
	/*
	 * For a runtime that generates code, and sets `layout.sees_frames`. It answers as its
	 * reader does, but never ANSWER_ASK. A forked child's frames are looked up in its parent.
	 */
	enum frame_answer (*cross)(struct runtime_process *process, struct crossing *crossing);
	/* Optional, in place of `cross`: as in struct walk_guide, with the process as context. */
	typeof(((struct walk_guide *)NULL)->find_rule) find_rule;
	/* Optional. False unless it knows a longer name than the kernel's. */
	bool (*name_thread)(struct runtime_process *process, uint32_t tid, const char *comm,
			    char *name, size_t size);
	/*
	 * Adds all the native frames to `out`, and each source frame just before the native one
	 * that runs it. Reports hide that native frame, and the others of its file.
	 */
	void (*merge)(struct runtime_process *process, const struct unmerged_stack *in,
		      struct merged_stack *out);
	/* Optional. Frees `state`, which may be NULL. */
	void (*detach)(struct runtime_process *process);
};

extern const struct runtime python_runtime, hotspot_runtime, v8_runtime;

/* Gives the kernel a layout that has changed since it became ready. */
void process_publish_layout(const struct runtime_process *process);

/* Copies the process's memory without stopping it. False unless all the bytes are there. */
bool process_read(struct runtime_process *process, uint64_t address, void *bytes, size_t size);

/*
 * Until it is called with 0, lets process_read() answer with what it has read since that time. When
 * copied stacks wait in a queue, they then share their reads, and none gets older data than its
 * own.
 */
void process_share_reads(struct runtime_process *process, uint64_t since_ns);

/* Copies as many of the bytes as are mapped. */
size_t process_read_some(struct runtime_process *process, uint64_t address, void *bytes,
			 size_t size);

/* Copies a C string, cut to fit. */
bool process_string(struct runtime_process *process, uint64_t address, char *text, size_t size);

/* These give 0 for what is unreadable. */
#define DEFINE_PROCESS_READ(name, type)                                                   \
	static inline type name(struct runtime_process *process, uint64_t address)        \
	{                                                                                 \
		type value;                                                               \
		return process_read(process, address, &value, sizeof(value)) ? value : 0; \
	}
DEFINE_PROCESS_READ(process_u16, uint16_t)
DEFINE_PROCESS_READ(process_u32, uint32_t)

/* The code record that a frame names. If that is NULL, the kernel will send it again. */
const struct runtime_code *process_code(struct runtime_process *process, uint64_t code_id);

/* Adds or replaces a code record, which may end the life of all others. NULL when out of memory. */
const struct runtime_code *process_keep_code(struct runtime_process *process, uint64_t code_id,
					     const void *data, size_t bytes);

void merged_add_native(struct merged_stack *stack, uint64_t address);

/* Stands for a frame of the runtime's language whose code was gone before it could be read. */
void merged_add_unknown(struct merged_stack *stack);

/* Adds a frame of the runtime's language. Its strings are copied. `line` is 0 if unknown. */
void merged_add_source(struct merged_stack *stack, const struct source_location *location);
