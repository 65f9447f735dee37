#include "record/definitions.h"

#include "base/clock.h"

#define BUDGET_BYTES (16 * MIB)
#define IN_FLIGHT_NS (100 * NS_PER_MS) /* from a program's look at the table to its record */

struct definition *definition_create(uint64_t id, uint64_t time_ns, const void *data, size_t bytes)
{
	struct definition *definition = malloc(sizeof(*definition) + bytes);

	if (definition) {
		*definition = (struct definition){
			.references = 1, .bytes = bytes, .id = id, .defined_ns = time_ns
		};
		memcpy(definition->data, data, bytes);
	}
	return definition;
}

static void drop(struct definitions *table, struct definition **holder)
{
	if (*holder)
		table->bytes -= sizeof(**holder) + (*holder)->bytes;
	definition_hold(holder, NULL);
}

static void drop_older(struct definitions *table, uint64_t time_ns)
{
	for (size_t i = 0; i < SENT_SLOTS; i++) {
		if (table->slots[i].now && table->slots[i].now->defined_ns < time_ns)
			drop(table, &table->slots[i].now);
		if (table->slots[i].before && table->slots[i].before->defined_ns < time_ns)
			drop(table, &table->slots[i].before);
	}
}

void definitions_deinit(struct definitions *table)
{
	drop_older(table, UINT64_MAX);
}

void definitions_add(struct definitions *table, struct definition *definition)
{
	__auto_type slot = &table->slots[definition->id % SENT_SLOTS];

	if (slot->now && slot->now->id != definition->id) {
		drop(table, &slot->before);
		slot->before = slot->now;
	} else {
		drop(table, &slot->now);
	}
	slot->now = definition;
	table->bytes += sizeof(*definition) + definition->bytes;
}

struct definition *definitions_find(struct definitions *table, uint64_t id)
{
	__auto_type slot = &table->slots[id % SENT_SLOTS];

	if (slot->now && slot->now->id == id)
		return slot->now;
	if (slot->before && slot->before->id == id)
		return slot->before;
	__atomic_store_n(&table->shared->sent[id % SENT_SLOTS], 0, __ATOMIC_RELAXED);
	return NULL;
}

/* The kernel forgets first. We follow once the stream has passed that moment. */
void definitions_trim(struct definitions *table, uint64_t stream_ns)
{
	if (table->forgotten_ns && stream_ns > table->forgotten_ns + IN_FLIGHT_NS) {
		drop_older(table, table->forgotten_ns - NS_PER_MS);
		table->forgotten_ns = 0;
	} else if (!table->forgotten_ns && table->bytes > BUDGET_BYTES) {
		table->forgotten_ns = monotonic_ns();
		for (size_t i = 0; i < SENT_SLOTS; i++)
			__atomic_store_n(&table->shared->sent[i], 0, __ATOMIC_RELAXED);
	}
}
