/*
 * A stage of the stream that names frames. It passes every event on, after an EVENT_NAME for
 * each of its frames that has a name and has not had one sent. Its memory is bounded: it may
 * send a name again.
 */
#pragma once

#include "model/event.h"

struct namer_options {
	/*
	 * The stream comes from this machine, now. The namer then adds the kernel's mappings before
	 * the first event, drops the tracer's own frames from the kernel stacks of switches, reads
	 * perf maps, and takes binaries from the mmap events. Otherwise it finds them by path and
	 * build id.
	 */
	bool is_live;
	bool save_binaries; /* copy those that the host cannot reach into perf's build-id cache */
	bool skip_lines;    /* function names only */
};

struct namer;

int namer_create(const struct namer_options *options, struct sink next, struct namer **out,
		 struct cb_error *err);
void namer_destroy(struct namer *namer);
struct sink namer_sink(struct namer *namer);
