/* The members `locks`, `deadlocks` and `critical_path` of `report --json`. */
#pragma once

#include "analysis/report.h"
#include "render/json_writer.h"

void json_write_waits(struct report *report, struct json_writer *writer);

/* Adds `pid`, `tid`, `comm` and `command` (see report_process_label()), as json_with() does. */
json_t *json_with_thread(struct report *report, json_t *object, const struct traced_thread *thread);
