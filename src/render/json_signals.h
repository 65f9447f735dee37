#pragma once

#include "analysis/report.h"
#include "render/json_writer.h"

/* The report's `signals`. */
void json_write_signals(struct report *report, struct json_writer *writer);
