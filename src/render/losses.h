/* What each kind of loss means, for people. */
#pragma once

#include "model/event.h"

struct loss_text {
	const char *what; /* follows a count */
	const char *cure; /* follows "try"; NULL if no flag helps */
};

const struct loss_text *loss_text(enum loss_kind kind);

/* A word for programs, such as "samples". */
const char *loss_name(enum loss_kind kind);

/* Of `lost`, by kind: the events that were certainly in the scope. */
uint64_t losses_in_scope(const uint64_t lost[LOSS_KINDS]);
