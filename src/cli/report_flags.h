/* What `report` and `diff` share: --top, --json, the filters, and opening a recording. */
#pragma once

#include <argp.h>

#include "analysis/report.h"
#include "cli/reading.h"

struct report_flags {
	struct syscall_filter filter;
	struct overrulings overrulings;
	size_t top;
	bool json;
	bool shows_native;
};

/* A child parser whose input is a zeroed struct report_flags. */
extern const struct argp report_flags;

/* Starts a report that is zeroed but for its view. It points into `reading` and `flags`. */
int report_open(const char *path, const struct report_flags *flags, struct reading *reading,
		struct report *report, struct cb_error *err);

/* COLUMNS, else the width of the terminal that is written to, else 0. */
size_t terminal_columns(void);
