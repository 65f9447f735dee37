/* The members `locks`, `deadlocks` and `critical_path` of `report --json`. */
#pragma once

#include "analysis/report.h"
#include "render/json_writer.h"

void json_write_waits(struct report *report, struct json_writer *writer);
