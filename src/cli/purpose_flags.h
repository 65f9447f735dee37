/* --idle and --busy, for the commands that judge waits. */
#pragma once

#include <argp.h>

#include "analysis/report.h"

/* A child parser whose input is a zeroed struct overrulings. */
extern const struct argp purpose_flags;

void overrulings_deinit(struct overrulings *list);
