/* Where this kernel keeps its preempt count, which says whether an interrupt is being served. */
#pragma once

#include "bpf/abi.h"

struct btf;

/* Sets `hardirq_mask` and `preempt_count_distance`. Without the latter, wakers are unknown. */
void preempt_count_describe(const struct btf *btf, struct settings *settings);
