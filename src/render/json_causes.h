#pragma once

#include "analysis/report.h"
#include "render/json_writer.h"

/* The members of `report --json` that say what was waited for. */
void json_write_causes(struct report *report, struct json_writer *writer);
