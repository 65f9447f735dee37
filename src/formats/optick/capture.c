#include "formats/optick/capture.h"

void optick_deinit(struct optick_capture *capture)
{
	vec_for_each(thread, &capture->threads) {
		vec_deinit(&thread->scopes);
		vec_deinit(&thread->calls);
		vec_deinit(&thread->stacks.list);
		vec_deinit(&thread->switch_stacks.list);
	}
	vec_deinit(&capture->responses);
	vec_deinit(&capture->summary);
	vec_deinit(&capture->threads);
	vec_deinit(&capture->descriptions);
	vec_deinit(&capture->switches);
	vec_deinit(&capture->modules);
	vec_deinit(&capture->inflated);
	intern_deinit(&capture->symbols);
	intern_deinit(&capture->brofiler_calls);
	intern_deinit(&capture->strings);
	map_deinit(&capture->threads_by_tid, NULL);
}

const char *optick_fact(const struct optick_capture *capture, const char *key)
{
	vec_for_each(fact, &capture->summary)
		if (!strcmp(fact->key, key))
			return fact->value;
	return "";
}

const char *optick_description(const struct optick_capture *capture, uint32_t index)
{
	return index < capture->descriptions.count ? capture->descriptions.items[index] : "";
}

const struct optick_call *optick_call_starting(const struct optick_thread *thread, uint64_t time_ns)
{
	if (!thread->calls.count)
		return NULL;
	return bsearch(&time_ns, thread->calls.items, thread->calls.count,
		       sizeof(struct optick_call), compare_leading_u64);
}

uint64_t optick_address(const struct optick_stack *stack, uint64_t index)
{
	uint64_t address;

	memcpy(&address, stack->addresses + (stack->depth - 1 - index) * sizeof(address),
	       sizeof(address));
	return address;
}

bool optick_is_ignored(const struct optick_capture *capture, uint64_t address)
{
	static const char *const ignored[] = {
		"BaseThreadInitThunk",	  "RtlUserThreadStart", "__scrt_common_main",
		"__scrt_common_main_seh", "invoke_main",	"setjmpex",
		"wmainCRTStartup",
	};
	const struct source_location *symbol =
		intern_find(&capture->symbols, &address, sizeof(address));

	if (!symbol)
		return false;

	/* Optick compares the name that it shows: no return type and no arguments. */
	const char *end = strchrnul(symbol->function, '(');
	const char *space = memrchr(symbol->function, ' ', end - symbol->function);
	const char *name = space ? space + 1 : symbol->function;
	size_t length = end - name;

	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		if (strlen(ignored[i]) == length && !memcmp(ignored[i], name, length))
			return true;
	return false;
}

bool optick_read_time(const struct optick_capture *capture, struct cursor *in, uint64_t *ns)
{
	uint64_t ticks;

	if (capture->origin_ticks)
		ticks = ((uint64_t)cursor_u32(in) << capture->precision) + capture->origin_ticks;
	else
		ticks = cursor_u64(in);
	*ns = (int64_t)ticks < 0 ? 0 : ticks_to_ns(ticks, capture->ticks_per_s);
	return (int64_t)ticks >= 0;
}
