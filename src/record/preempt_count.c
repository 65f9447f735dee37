#include "record/preempt_count.h"

#include <bpf/btf.h>
#include <string.h>

/* The bits for hard interrupts and NMIs. They moved up to make room for a count of another kind. */
#define HARDIRQ_MASK 0x00ff0000
#define MOVED_HARDIRQ_MASK 0x7f000000

/* A per-CPU variable's offset in its section, or -1. */
static long per_cpu_offset(const struct btf *btf, const struct btf_type *section, const char *name)
{
	const struct btf_var_secinfo *variables = btf_var_secinfos(section);

	for (int i = 0; i < btf_vlen(section); i++)
		if (!strcmp(btf__name_by_offset(btf,
						btf__type_by_id(btf, variables[i].type)->name_off),
			    name))
			return variables[i].offset;
	return -1;
}

void preempt_count_describe(const struct btf *btf, struct settings *settings)
{
	int id = btf__find_by_name_kind(btf, ".data..percpu", BTF_KIND_DATASEC);

	settings->hardirq_mask = HARDIRQ_MASK;
	if (id > 0) {
		const struct btf_type *section = btf__type_by_id(btf, id);
		long run_queue = per_cpu_offset(btf, section, "runqueues");
		long count = per_cpu_offset(btf, section, "__preempt_count");

		if (count < 0) /* Linux 6.2 to 6.14 */
			count = per_cpu_offset(btf, section, "pcpu_hot");
		if (run_queue >= 0 && count >= 0)
			settings->preempt_count_distance = (int)(count - run_queue);
		if (per_cpu_offset(btf, section, "local_interrupt_disable_state") >= 0)
			settings->hardirq_mask = MOVED_HARDIRQ_MASK;
	}
}
