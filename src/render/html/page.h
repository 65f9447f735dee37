/* The HTML report: one file with the page and a summary of the recording. */
#pragma once

#include <stdio.h>

#include "model/correlator.h"

struct page;

/* `filter` describes the one that the correlator applies, or is "". Both are borrowed. */
int page_create(const struct stream_info *info, const char *filter, struct page **out,
		struct cb_error *err);
void page_destroy(struct page *page);
DEFINE_SCOPED(page, struct page *, page_destroy)

/* For a correlator that keeps its tasks. */
struct consumer page_consumer(struct page *page);

/*
 * Once, after the correlator has finished. `damage` is what was wrong with the file, or NULL. The
 * caller checks the stream for write errors.
 */
int page_write(struct page *page, const struct correlator *correlator, const char *damage,
	       FILE *out, struct cb_error *err);
