/* What `report` and `diff` share: --top, --json, the filters, and reading a file into a report. */
#pragma once

#include <argp.h>

#include "analysis/report.h"
#include "cli/reading.h"

struct report_flags {
	struct syscall_filter filter;
	size_t top;
	bool json;
};

/* A child parser whose input is a zeroed struct report_flags. */
extern const struct argp report_flags;

/* `report` is zeroed but for its view. It points into `reading` and `flags` afterwards. */
int report_read(const char *path, const struct report_flags *flags, struct reading *reading,
		struct report *report, struct cb_error *err);
