/*
 * The names of a stream that is cut into parts. The namer sends a name once, and each part must
 * have those of its own frames, so they are kept and sent again where a part first needs them.
 */
#pragma once

#include "model/processes.h"

/* All zeroes is empty. */
struct part_names {
	struct map of_files; /* struct kept_name */
	struct map of_jits;  /* a struct map of them for each pid */
	struct map chains;   /* those whose names this part has */
	uint64_t part;	     /* counts up from 0 */
};

void part_names_deinit(struct part_names *names);
void part_names_next_part(struct part_names *names);

/* Keeps a name that the current part has been given. */
int part_names_keep(struct part_names *names, struct processes *processes,
		    const struct event *event, struct cb_error *err);

/* For a process that has ended or has a new program. */
void part_names_forget(struct part_names *names, uint32_t pid);

/* Sends the names in an event's chain that the current part lacks. */
int part_names_supply(struct part_names *names, const struct processes *processes,
		      const struct event *event, const struct sink *sink, struct cb_error *err);
