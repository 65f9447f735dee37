/* The HTML report: one file with the page and a summary of the recording. */
#pragma once

#include <stdio.h>

#include "analysis/report.h"

struct page;

/* Adds the page's consumer to a report that has been started, and borrows the report. */
int page_create(struct report *report, struct page **out, struct cb_error *err);
void page_destroy(struct page *page);
DEFINE_SCOPED(page, struct page *, page_destroy)

/*
 * Once, after the report has finished. `damage` is what was wrong with the file, or NULL. The
 * caller checks the stream for write errors.
 */
int page_write(struct page *page, const char *damage, FILE *out, struct cb_error *err);
