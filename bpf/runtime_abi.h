/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What the tracing programs, the readers of language runtimes and the recorder share.
 *
 * A reader, in bpf/readers/, finds the frames of one runtime in the current thread's memory.
 */
#pragma once

#include "bpf/abi.h"

#define MAX_RUNTIME_PROCESSES 4096
#define MAX_RUNTIME_FRAMES 256
#define CODE_RECORD_BYTES 16384

enum runtime_kind {
	RUNTIME_PYTHON,
	RUNTIME_HOTSPOT,
	RUNTIME_V8,
};

/*
 * A process may end before the recorder hears of it. So the `runtimes` map also has layouts by the
 * key of a program's file, which has this bit, and an exec of that file starts with a copy.
 */
#define PROGRAM_KEY (1U << 31)

/* Where one process keeps what its reader needs. The `runtimes` map has these by pid. */
struct runtime_layout {
	__u32 kind;	   /* enum runtime_kind */
	__u32 sees_frames; /* the native walk asks the reader about each frame */
	__u64 words[31];   /* a struct of the reader's own */
};
ASSERT_SIZE(runtime_layout, 256);

/*
 * A stack record ends with `runtime_frame_count` of these, leaf first. That of a sleeper has just
 * one, with the thread pointer in `code` and the count of voluntary switches in `extra`.
 */
struct runtime_frame {
	__u64 code_id; /* a hash that names a code record; 0 if the frame needs none */
	/* These mean what the runtime's reader and its part of the recorder agree on. */
	__u64 code;
	__u64 extra;
	__u32 position;
	__u32 flags;
};
ASSERT_SIZE(runtime_frame, 32);

/* Names a function. It is sent before the first stack that has its id. */
struct code_record {
	struct record_header header;
	__u64 id;
	__u8 data[CODE_RECORD_BYTES - 32]; /* only the bytes in use are sent */
};
ASSERT_SIZE(code_record, CODE_RECORD_BYTES);

/* For a stack that is known, a reader may give just the hash, and leave the frames out. */
enum recall_state {
	RECALL_UNWANTED,
	RECALL_WANTED,
	RECALL_DONE
};

/* A reader's input and output for one stack. */
struct runtime_walk {
	__u64 space_seed; /* differs between processes, and between the programs of one */
	__u64 thread_pointer;
	__u64 pc;
	__u64 serial; /* counts the walks that have used this struct */
	__u64 hash;   /* of the frames; it becomes part of the stack's id */
	__u32 frame_count;
	__u32 wanted_frame; /* for READ_CODE */
	__u32 sees_frames;  /* as in the layout */
	__u32 recall;	    /* enum recall_state */
	__u64 state[16];    /* the reader's own, kept from one request to the next */
	struct runtime_frame frames[MAX_RUNTIME_FRAMES];
};

static inline __attribute__((always_inline)) void
keep_runtime_frame(struct runtime_walk *walk, const struct runtime_frame *frame)
{
	__u64 place = (__u64)frame->position << 32 | frame->flags;

	walk->hash = mix(walk->hash, mix(mix(mix(frame->code, 0), place), frame->extra));
	walk->frame_count++;
}

/* What a runtime that generates code says of a frame that the native walk has reached. */
enum frame_answer {
	ANSWER_NATIVE,	      /* it is not the runtime's */
	ANSWER_FRAME_POINTER, /* follow the frame pointer, which the runtime may have set */
	ANSWER_STOP,	      /* its caller cannot be found */
	ANSWER_ASK,	      /* only the recorder can tell */
};

/*
 * A reader that sends code records is
 *
 *	int read_NAME(struct runtime_walk *, struct runtime_layout *, struct code_record *, request)
 *
 * and may use the code record as working memory in any request.
 */
enum runtime_request {
	READ_STACK, /* sets `frames`, `frame_count` and `hash`, which start at 0 */
	READ_CODE,  /* fills in the record's data for one frame, and returns its size; or 0 */
};
