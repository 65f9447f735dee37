/*
 * The single calls that the page keeps. Each syscall has lists of its slowest for all threads, and
 * for each thread. Waits for work and failures have lists of their own, so that neither crowds out
 * the rest.
 */
#include "analysis/call_traits.h"
#include "base/numbers.h"
#include "render/html/summary.h"
#include "syscalls/format.h"

#define SLOWEST_PER_LANE 20
#define LANE_CALLS_ON_PAGE 4000
/* There may be millions of threads. Past this many calls, a new list holds one, of 1 ms or more. */
#define MAX_CALLS_WHILE_READING 200000

static char *describe(const struct call *call)
{
	struct call_text parts = call_parts(call);
	scoped(free) char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	fprintf(out, "%s(", syscall_name(call->syscall).text);
	if (call->lacks_entry || call->syscall.abi == ABI_UNKNOWN)
		fputs("...", out);
	else
		call_text_print_args(out, &parts);
	fputs(") = ", out);
	if (call->ending == CALL_RETURNED)
		call_text_print_result(out, &parts);
	else
		fputs(syscall_returns(call->syscall) ? "? (unfinished)" : "?", out);
	return fclose(out) == 0 ? move(text) : NULL;
}

static bool has_place(const struct slow_calls *list, size_t room, uint64_t ns)
{
	return list->calls.count < room || ns > list->calls.items[list->calls.count - 1].ns;
}

/* Takes over the call's text. If the list is full, its fastest call goes. */
static bool insert(struct page *page, struct slow_calls *list, size_t room, struct slow_call slow)
{
	if (!slow.text || !vec_reserve(&list->calls, 1)) {
		free(slow.text);
		return false;
	}
	if (list->calls.count >= room)
		free(list->calls.items[--list->calls.count].text);
	else
		page->slow_call_count++;

	size_t at = list->calls.count++;

	for (; at && list->calls.items[at - 1].ns < slow.ns; at--)
		list->calls.items[at] = list->calls.items[at - 1];
	list->calls.items[at] = slow;
	return true;
}

static bool offer(struct page *page, const struct slow_calls_key *key, size_t room,
		  const struct call *call)
{
	struct slow_calls *list = intern(&page->slowest, key, sizeof(*key), NULL);
	uint64_t ns = call_duration_ns(call);

	if (!list || !has_place(list, room, ns))
		return list;
	return insert(page, list, room,
		      (struct slow_call){ call->thread, page->report->profile.last_row,
					  call->start_ns, ns, .text = describe(call) });
}

bool slowest_add(struct page *page, const struct call *call)
{
	const struct profile_row *site = page->report->profile.last_row;
	struct slow_calls_key key = { call->syscall, site->purpose, site->key.error != 0 };
	bool is_crowded = page->slow_call_count >= MAX_CALLS_WHILE_READING;

	if (!offer(page, &key, SLOWEST_PER_SYSCALL, call))
		return false;
	key.is_of_lane = true;
	key.lane = call->thread->index;
	if (is_crowded && call_duration_ns(call) < NS_PER_MS &&
	    !intern_find(&page->slowest, &key, sizeof(key)))
		return true;
	return offer(page, &key, is_crowded ? 1 : SLOWEST_PER_LANE, call);
}

static bool move_to_lane(struct page *page, struct slow_calls_key key, struct slow_call *slow)
{
	size_t room = key.is_of_lane ? SLOWEST_PER_LANE : SLOWEST_PER_SYSCALL;
	struct slow_call moved = *slow;

	key.lane = key.is_of_lane ? slow->lane : 0;

	struct slow_calls *list = intern(&page->slowest, &key, sizeof(key), NULL);

	if (!list || !has_place(list, room, slow->ns))
		return list;
	slow->text = NULL;
	return insert(page, list, room, moved);
}

bool slowest_join_lanes(struct page *page)
{
	struct intern old = page->slowest;
	bool ok = true;

	page->slowest = (struct intern){ old.value_size };
	intern_for_each(struct slow_calls, list, &old)
		vec_for_each(slow, &list->calls)
			ok &= move_to_lane(page, *(const struct slow_calls_key *)intern_key(list),
					   slow);
	slowest_deinit(&old);
	page->slowest_kept_of_lane = min_u64(
		SLOWEST_PER_LANE, 1 + LANE_CALLS_ON_PAGE / (page->slowest.values.count + 1));
	return ok;
}

void slowest_deinit(struct intern *lists)
{
	intern_for_each(struct slow_calls, list, lists) {
		vec_for_each(slow, &list->calls)
			free(slow->text);
		vec_deinit(&list->calls);
	}
	intern_deinit(lists);
}
