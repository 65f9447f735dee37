#include "base/intern.h"

#include "base/numbers.h"

struct entry {
	struct entry *same_hash;
	char *key;
	size_t key_size;
	size_t index;
	uint64_t value[];
};

static struct entry *entry_of(const void *value)
{
	return (struct entry *)((char *)value - offsetof(struct entry, value));
}

static void *find(struct entry *entry, const void *key, size_t key_size)
{
	for (; entry; entry = entry->same_hash)
		if (entry->key_size == key_size &&
		    (!key_size || memcmp(entry->key, key, key_size) == 0))
			return entry->value;
	return NULL;
}

void *intern_find(const struct intern *table, const void *key, size_t key_size)
{
	return find(map_get(&table->by_hash, hash_bytes(key, key_size)), key, key_size);
}

void *intern(struct intern *table, const void *key, size_t key_size, bool *is_new)
{
	uint64_t hash = hash_bytes(key, key_size);
	struct entry *first = map_get(&table->by_hash, hash);
	void *value = find(first, key, key_size);

	if (is_new)
		*is_new = !value;
	if (value)
		return value;

	size_t value_size = align_up(table->value_size, 8);
	struct entry *entry = calloc(1, sizeof(*entry) + value_size + key_size + 1);

	if (!entry || !vec_reserve(&table->values, 1) || !map_put(&table->by_hash, hash, entry)) {
		free(entry);
		return NULL;
	}
	entry->same_hash = first;
	entry->key = (char *)entry->value + value_size;
	entry->key_size = key_size;
	entry->index = table->values.count;
	if (key_size)
		memcpy(entry->key, key, key_size);
	table->values.items[table->values.count++] = entry->value;
	return entry->value;
}

const void *intern_key(const void *value)
{
	return entry_of(value)->key;
}

size_t intern_key_size(const void *value)
{
	return entry_of(value)->key_size;
}

size_t intern_index(const void *value)
{
	return entry_of(value)->index;
}

const char *intern_string(struct intern *table, const char *string)
{
	void *value = intern(table, string, strlen(string), NULL);

	return value ? intern_key(value) : NULL;
}

void intern_deinit(struct intern *table)
{
	vec_for_each(value, &table->values)
		free(entry_of(*value));
	vec_deinit(&table->values);
	map_deinit(&table->by_hash, NULL);
}
