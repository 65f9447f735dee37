/* Catches what is printed, as a label of the report. */
#pragma once

#include "analysis/report.h"

struct draft {
	FILE *out; /* NULL when out of memory */
	char *text;
	size_t size;
};

static inline FILE *draft_open(struct draft *draft)
{
	draft->text = NULL;
	return draft->out = open_memstream(&draft->text, &draft->size);
}

static inline const char *draft_close(struct report *report, struct draft *draft)
{
	bool ok = draft->out && fclose(draft->out) == 0;
	scoped(free) char *text = draft->text;

	report->ran_out_of_memory |= !ok;
	return ok ? report_intern(report, text) : "";
}

/* What the statements print to a stream of the name `stream`; "" when out of memory. */
#define PRINTED(report, stream, ...)                      \
	({                                                \
		struct draft draft_;                      \
		FILE *const stream = draft_open(&draft_); \
		if (stream) {                             \
			__VA_ARGS__;                      \
		}                                         \
		draft_close(report, &draft_);             \
	})
