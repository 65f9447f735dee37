#include "model/callstack_pack.h"

static int add_occurrence(void *context, const struct occurrence *seen, struct cb_error *err)
{
	struct callstack_pack *pack = context;
	size_t thread = seen->thread->index;

	if (!vec_cover(&pack->threads, thread) ||
	    !vec_push(&pack->threads.items[thread].occurrences, *seen))
		return error_no_memory(err);

	/* An entry that was learnt late goes before the samples and switches of its call. */
	struct occurrence *all = pack->threads.items[thread].occurrences.items;
	size_t at = pack->threads.items[thread].occurrences.count - 1;

	for (; at && all[at - 1].time_ns > seen->time_ns; at--)
		all[at] = all[at - 1];
	all[at] = *seen;
	return 0;
}

struct consumer callstack_pack_consumer(struct callstack_pack *pack)
{
	return (struct consumer){ .context = pack, .occurrence = add_occurrence };
}

void callstack_pack_deinit(struct callstack_pack *pack)
{
	vec_for_each(thread, &pack->threads)
		vec_deinit(&thread->occurrences);
	vec_deinit(&pack->threads);
}

const struct occurrence *callstack_pack_occurrences(const struct callstack_pack *pack,
						    uint32_t thread_index, size_t *count)
{
	bool has_any = thread_index < pack->threads.count;

	*count = has_any ? pack->threads.items[thread_index].occurrences.count : 0;
	return has_any ? pack->threads.items[thread_index].occurrences.items : NULL;
}
