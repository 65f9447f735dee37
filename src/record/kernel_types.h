/*
 * The few types of the kernel that the BPF programs are relocated against. Given all of them,
 * libbpf goes through the whole list once for each type of ours, which takes 0.1 s.
 */
#pragma once

#include <bpf/btf.h>

#include "base/error.h"
#include "base/scoped.h"

DEFINE_SCOPED(btf, struct btf *, btf__free)

/* Writes, as raw BTF, the types that have a namesake in `own` and all that they contain. */
int kernel_types_write(const struct btf *kernel, const struct btf *own, FILE *file,
		       struct cb_error *err);
