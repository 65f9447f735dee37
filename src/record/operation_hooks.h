/* Sets up the programs of bpf/io_uring.h and bpf/aio.h. */
#pragma once

#include "bpf/operation_abi.h"
#include "record/hooks.h"
#include "record/options.h"

struct tracer;

/* After the syscalls' plans have been filled in, and before the load. */
void operation_hooks_plan(struct tracer *skeleton, const struct record_options *options);

/* A kernel without io_uring is no error. */
int operation_hooks_attach(struct tracer *skeleton, struct hooks *hooks, struct cb_error *err);
