#include "record/path_filter.h"

#include <stdlib.h>

#include "base/scoped.h"
#include "syscalls/table.h"

/* An entry that is held until its exit decides. One that was passed on is only marked. */
struct open_call {
	bool is_held;
	struct event entry;
	uint64_t copies[]; /* its user addresses, then its details */
};

static bool is_exec(struct syscall_id syscall)
{
	struct syscall_layout layout = syscall_layout(syscall);

	return layout_find(&layout, ARG_ARGV, 0) >= 0;
}

/* An exec can end under another thread's id. */
static uint64_t key_of(const struct event *event, struct syscall_id syscall)
{
	return is_exec(syscall) ? 1ULL << 32 | event->pid : event->tid;
}

static struct open_call *hold(const struct event *entry)
{
	size_t chain_bytes = entry->chain.user_count * sizeof(*entry->chain.user);
	struct details details = entry->enter.details;
	struct open_call *call = malloc(sizeof(*call) + chain_bytes + details.bytes);

	if (!call)
		return NULL;
	*call = (struct open_call){ true, *entry };
	if (chain_bytes)
		call->entry.chain.user = memcpy(call->copies, entry->chain.user, chain_bytes);
	if (details.bytes)
		call->entry.enter.details.items =
			memcpy((char *)call->copies + chain_bytes, details.items, details.bytes);
	return call;
}

static int take_entry(struct path_filter *filter, const struct event *event, struct cb_error *err)
{
	struct call_text text = { event->enter.syscall, event->enter.args, event->enter.details };
	uint64_t key = key_of(event, text.syscall);
	bool matches = path_set_matches(filter->paths, &text);

	free(map_remove(&filter->calls, key));
	if (!matches && !path_set_awaits_exit(&text))
		return 0;

	struct open_call *call = matches ? calloc(1, sizeof(*call)) : hold(event);

	if (!call || !map_put(&filter->calls, key, call)) {
		free(call);
		return error_no_memory(err);
	}
	return matches ? sink_write(&filter->next, event, err) : 0;
}

/* A relative path that comes with the exit counts from a directory that came with the entry. */
static bool matches_in_the_end(const struct path_filter *filter, const struct enter_event *entry,
			       struct details at_exit)
{
	scoped(free) char *both = malloc(entry->details.bytes + at_exit.bytes + 1);
	struct call_text text = { entry->syscall,
				  entry->args,
				  { both, entry->details.bytes + at_exit.bytes } };

	if (!both || !at_exit.bytes)
		return !both;
	memcpy(both, at_exit.items, at_exit.bytes);
	if (entry->details.bytes)
		memcpy(both + at_exit.bytes, entry->details.items, entry->details.bytes);
	return path_set_matches(filter->paths, &text);
}

static int take_exit(struct path_filter *filter, const struct event *event, struct cb_error *err)
{
	scoped(free) struct open_call *call =
		map_remove(&filter->calls, key_of(event, event->exit.syscall));

	if (!call)
		return 0;
	if (call->is_held) {
		if (!matches_in_the_end(filter, &call->entry.enter, event->exit.details))
			return 0;
		call->entry.time_ns = event->time_ns;
		call->entry.tid = event->tid;
		/* Its addresses are those of the program that it has replaced. */
		if (is_exec(event->exit.syscall) && !event->exit.ret &&
		    call->entry.chain.user_count)
			call->entry.chain = (struct chain){ .state = STACK_INCOMPLETE };
		TRY(sink_write(&filter->next, &call->entry, err));
	}
	return sink_write(&filter->next, event, err);
}

static int write_event(void *context, const struct event *event, struct cb_error *err)
{
	struct path_filter *filter = context;

	if (event->kind == EVENT_ENTER)
		return take_entry(filter, event, err);
	if (event->kind == EVENT_EXIT)
		return take_exit(filter, event, err);
	if (event->kind == EVENT_THREAD_END)
		free(map_remove(&filter->calls, event->tid));
	return sink_write(&filter->next, event, err);
}

struct sink path_filter_sink(struct path_filter *filter)
{
	return (struct sink){ write_event, filter };
}

void cleanup_path_filter(struct path_filter *filter)
{
	map_deinit(&filter->calls, free);
}
