/* The formats of `callboard export`. Each is a consumer of the correlator. */
#pragma once

#include <stdio.h>

#include "analysis/report.h"
#include "formats/source.h"

/* It outlives the export. The caller checks the streams for write errors. */
struct export_job {
	FILE *out;
	FILE *companion; /* for a format with a `companion_suffix` */
	const struct stream_info *info;
	enum weight weight;
	bool explains; /* --why */
	PRINTF_LIKE(1) void (*say)(const char *format, ...);
	/* Only for finish(). The correlator kept its tasks. */
	const struct correlator *correlator;
	struct report *report;	     /* for a format without a start() */
	const char *damage;	     /* what is wrong with the file, or NULL */
	const struct source *source; /* only for check_size() */
};

#define EXPORT_MAX_CONSUMERS 3

struct export_format {
	const char *name;
	const char *summary;
	const char *companion_suffix; /* of a second file, beside the first; or NULL */
	bool is_binary;
	bool takes_weight;
	bool takes_why;
	bool tells_threads_apart; /* in its report */
	bool needs_counts;	  /* its readers count calls, so samples will not do */
	bool needs_single_calls;  /* sums will not do */
	bool needs_every_call;	  /* nor will a filter */

	/* Each function gets the same `state_size` bytes, which start as zeroes. */
	size_t state_size;
	/* NULL for a format that is made from the report's sums. */
	void (*start)(void *state, const struct export_job *job,
		      struct consumer consumers[EXPORT_MAX_CONSUMERS]);
	/*
	 * Unless NULL: a consumer that keeps nothing, and fails if the result would be too large.
	 * It ends with -ECANCELED once the recording looks small enough by the part that has been
	 * read.
	 */
	struct consumer (*check_size)(void *state, const struct export_job *job);
	int (*finish)(void *state, const struct export_job *job, struct cb_error *err);
	void (*deinit)(void *state);
};

extern const struct export_format export_folded, export_pprof, export_trace_event, export_optick,
	export_xray, export_seccomp;

/* Ends with NULL. */
extern const struct export_format *const export_formats[];

/* In any letter case, and with '_' for '-'. NULL if there is none. */
const struct export_format *export_find_format(const char *name);

/* A `function` callback for a format that has no place for spans. */
int export_refuse_spans(void *context, const struct function_span *span, struct cb_error *err);
