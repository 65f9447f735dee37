#include "analysis/container_names.h"

/* `key` ends in its "=". */
static const char *value_of(struct report *report, const char *lines, const char *key)
{
	size_t key_bytes = strlen(key);

	for (const char *end; *lines; lines = end + !!*end) {
		end = strchrnul(lines, '\n');
		if (!strncmp(lines, key, key_bytes))
			return report_label(report, "%.*s", (int)(end - lines - key_bytes),
					    lines + key_bytes);
	}
	return "";
}

static struct container_names names_of(struct report *report, const struct traced_process *process)
{
	struct container_names names = { value_of(report, process->labels, "namespace="),
					 value_of(report, process->labels, "pod="),
					 value_of(report, process->labels, "container=") };

	if (!*names.pod && !*names.container)
		names.container = process->container;
	return names;
}

struct intern container_names_list(struct report *report)
{
	struct intern list = { .value_size = sizeof(struct container_names) };

	for (uint32_t i = 0; i < correlator_totals(report->correlator)->processes; i++) {
		const struct traced_process *process = correlator_process(report->correlator, i);
		bool is_new;
		struct container_names *names =
			intern(&list, process->container, strlen(process->container), &is_new);

		report->ran_out_of_memory |= !names;
		if (names && is_new)
			*names = names_of(report, process);
	}
	return list;
}

struct container_names container_names_find(const struct intern *list, const char *container)
{
	const struct container_names *names = intern_find(list, container, strlen(container));

	return names ? *names : (struct container_names){ "", "", container };
}
