/* A gzipped pprof profile of one report, or of several that follow each other in time. */
#pragma once

#include "analysis/causes.h"

/* Pyroscope's default limit. */
#define PPROF_MAX_MERGED_SAMPLES 16000

struct pprof;

/*
 * `weight` is the one that readers show first. A profile that `merges` takes any number of reports.
 * It has one sample for each stack and set of labels, and names containers as metrics do. Past
 * PPROF_MAX_MERGED_SAMPLES, the lightest are added up in one sample.
 */
int pprof_create(FILE *out, enum weight weight, bool merges, struct pprof **result,
		 struct cb_error *err);
void pprof_destroy(struct pprof *pprof);
DEFINE_SCOPED(pprof, struct pprof *, pprof_destroy)

/* Keeps nothing that points into the report. What is merged must be ranked alike in each. */
int pprof_add(struct pprof *pprof, struct report *report, const struct causes *causes,
	      struct cb_error *err);

/* Completes the file, which stays open. The times are those of the stream. */
int pprof_finish(struct pprof *pprof, const struct stream_info *info, uint64_t start_ns,
		 uint64_t end_ns, struct cb_error *err);
