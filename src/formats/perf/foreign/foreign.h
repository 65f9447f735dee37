/* Turns the records of another tool's perf.data into events in time order. */
#pragma once

#include "formats/perf/container/record_reader.h"

struct foreign;

/* `records` has read what describes the file, and gets the warnings. `info` borrows from `out`. */
int foreign_create(struct record_reader *records, struct stream_info *info, struct foreign **out,
		   struct cb_error *err);
void foreign_destroy(struct foreign *foreign);

/* Takes the records in file order. Their events come when no older one can follow. */
int foreign_add(struct foreign *foreign, const struct perf_record *record, const struct sink *sink,
		struct cb_error *err);
int foreign_finish(struct foreign *foreign, const struct sink *sink, struct cb_error *err);
