/*
 * A stage of the stream that names frames. It passes every event on, after an EVENT_NAME for
 * each of its frames that has a name and has not had one sent. Its memory is bounded: it may
 * send a name again.
 */
#pragma once

#include "resolve/names/elf.h"

struct namer;

int namer_create(const struct namer_options *options, struct sink next, struct namer **out,
		 struct cb_error *err);
void namer_destroy(struct namer *namer);
struct sink namer_sink(struct namer *namer);
