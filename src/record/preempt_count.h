/* Where this kernel keeps its preempt count, which says whether an interrupt is being served. */
#pragma once

#include "bpf/abi.h"

/* Sets `hardirq_mask` and `preempt_count_distance`. Without the latter, wakers are unknown. */
void preempt_count_describe(struct settings *settings);
