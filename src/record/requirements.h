/* What recording needs of the machine, and what to do about each thing that is missing. */
#pragma once

#include <stddef.h>

#include "record/options.h"

enum verdict {
	VERDICT_OK,
	VERDICT_LIMITED, /* recording works, with less */
	VERDICT_MISSING,
};

struct finding {
	const struct record_options *options; /* of the recording that it is about */
	const char *subject;
	enum verdict verdict;
	char text[512]; /* what was found and, unless all is well, the way out */
};

size_t requirements_count(void);
void requirements_probe(size_t index, const struct record_options *options, struct finding *out);

/* Fails with the first thing that is missing. Takes about a millisecond. */
int requirements_check(const struct record_options *options, struct cb_error *err);
