/* A gzip stream that continues an open file. */
#pragma once

#include <stdio.h>
#include <zlib.h>

#include "base/error.h"
#include "base/scoped.h"

DEFINE_SCOPED(gzip, gzFile, gzclose)

int gzip_open(FILE *file, gzFile *out, struct cb_error *err);

/* Also reports the failure of any earlier write. The file stays open. */
int gzip_close(gzFile stream, struct cb_error *err);
