#include "formats/perf/foreign/sorter.h"

#include "base/numbers.h"

/* What the arena has before a record's body. */
struct held {
	uint64_t offset;
	uint32_t type;
	uint16_t misc;
	uint16_t body_bytes;
};

void sorter_deinit(struct sorter *sorter)
{
	vec_deinit(&sorter->waiting);
	blob_deinit(&sorter->arena);
	blob_deinit(&sorter->spare_arena);
}

static size_t held_bytes(const struct held *held)
{
	return sizeof(*held) + align_up(held->body_bytes, 8);
}

int sorter_add(struct sorter *sorter, const struct perf_record *record, uint64_t time_ns,
	       struct cb_error *err)
{
	struct held held = { record->offset, record->type, record->misc, record->body.size };
	struct sorted_record entry = { time_ns, sorter->arena.bytes.count };

	blob_put(&sorter->arena, &held, sizeof(held));
	blob_put(&sorter->arena, record->body.bytes, held.body_bytes);
	blob_align(&sorter->arena);
	if (sorter->arena.failed || !vec_push(&sorter->waiting, entry))
		return error_no_memory(err);
	sorter->newest_ns = max_u64(sorter->newest_ns, time_ns);
	return 0;
}

static int compare_records(const void *a, const void *b)
{
	const struct sorted_record *first = a;
	const struct sorted_record *second = b;

	if (first->time_ns != second->time_ns)
		return compare_u64(first->time_ns, second->time_ns);
	return compare_u64(first->position, second->position);
}

static void sort(struct sorter *sorter)
{
	for (size_t i = 1; i < sorter->waiting.count; i++) {
		if (sorter->waiting.items[i].time_ns < sorter->waiting.items[i - 1].time_ns) {
			vec_sort(&sorter->waiting, compare_records);
			return;
		}
	}
}

static const struct held *held_at(const struct sorter *sorter, size_t index)
{
	return (const void *)(sorter->arena.bytes.items + sorter->waiting.items[index].position);
}

/* Delivers the first `count` of the sorted records, and moves the rest to the other arena. */
static int release(struct sorter *sorter, size_t count, struct cb_error *err)
{
	struct blob *rest = &sorter->spare_arena;

	for (size_t i = 0; i < count; i++) {
		const struct held *held = held_at(sorter, i);
		const struct perf_record record = {
			.type = held->type,
			.misc = held->misc,
			.offset = held->offset,
			.body = cursor_over(held + 1, held->body_bytes, held->offset, sorter->swap),
		};

		TRY(sorter->deliver(sorter->context, &record, err));
	}
	rest->bytes.count = 0;
	for (size_t i = count; i < sorter->waiting.count; i++) {
		struct sorted_record moved = { sorter->waiting.items[i].time_ns,
					       rest->bytes.count };

		blob_put(rest, held_at(sorter, i), held_bytes(held_at(sorter, i)));
		sorter->waiting.items[i - count] = moved;
	}
	sorter->waiting.count -= count;

	struct blob emptied = sorter->arena;

	sorter->arena = *rest;
	sorter->spare_arena = emptied;
	return sorter->arena.failed ? error_no_memory(err) : 0;
}

int sorter_end_round(struct sorter *sorter, struct cb_error *err)
{
	uint64_t safe_ns = sorter->last_round_ns;
	size_t count = 0;

	sorter->last_round_ns = sorter->newest_ns;
	sort(sorter);
	while (count < sorter->waiting.count && sorter->waiting.items[count].time_ns <= safe_ns)
		count++;
	return count ? release(sorter, count, err) : 0;
}

int sorter_release_half(struct sorter *sorter, struct cb_error *err)
{
	sort(sorter);
	return release(sorter, (sorter->waiting.count + 1) / 2, err);
}

int sorter_finish(struct sorter *sorter, struct cb_error *err)
{
	sort(sorter);
	return release(sorter, sorter->waiting.count, err);
}
