#include "agent/counters.h"

#include "base/numbers.h"
#include "base/print.h"
#include "base/scoped.h"

#define OTHER_CONTAINER "namespace=\"\",pod=\"\",container=\"(other)\""
#define MAX_LABELS_BYTES 128

struct series {
	uint64_t *values;
};

struct container_series {
	uint64_t seen_ns;
	size_t count;
	/* By a byte for the metric and then the labels. */
	struct intern series;
	char labels[];
};

/* A histogram also has a last bucket, a sum and a count. */
static size_t series_in(const struct metric *metric)
{
	return metric->bound_count ? metric->bound_count + 3 : 1;
}

static uint64_t key_of(const char *container)
{
	return hash_bytes(container, strlen(container));
}

static struct container_series *add_container(struct counters *table, const char *labels)
{
	size_t size = strlen(labels) + 1;
	struct container_series *container =
		map_add_zeroed(&table->containers, key_of(labels), sizeof(*container) + size);

	table->is_out_of_memory |= !container;
	if (container) {
		container->series.value_size = sizeof(struct series);
		memcpy(container->labels, labels, size);
	}
	return container;
}

/* NULL if a new series would take the table past `limit`. */
static uint64_t *find_values(struct counters *table, const char *name, size_t metric,
			     const char *labels, size_t limit)
{
	struct container_series *container = map_get(&table->containers, key_of(name));
	size_t count = series_in(&table->metrics[metric]);
	bool has_room = table->count + count <= limit;
	char key[MAX_LABELS_BYTES] = { (char)metric };
	size_t key_size = 1 + strnlen(labels, sizeof(key) - 1);

	memcpy(key + 1, labels, key_size - 1);

	if (!container && has_room)
		container = add_container(table, name);
	if (!container || strcmp(container->labels, name) != 0)
		return NULL;
	container->seen_ns = table->time_ns;

	struct series *series = intern_find(&container->series, key, key_size);

	if (series || !has_room)
		return series ? series->values : NULL;

	scoped(free) uint64_t *zeroes = calloc(count, sizeof(*zeroes));

	if (!zeroes || !(series = intern(&container->series, key, key_size, NULL))) {
		table->is_out_of_memory = true;
		return NULL;
	}
	container->count += count;
	table->count += count;
	return series->values = move(zeroes);
}

void counters_add(struct counters *table, const char *container, size_t metric, const char *labels,
		  const uint64_t *values)
{
	const struct metric *kind = &table->metrics[metric];
	size_t room = table->limit;

	/* The last resort is one series of each metric, with no labels of its own. */
	for (size_t i = 0; i < table->metric_count; i++)
		room -= series_in(&table->metrics[i]);

	uint64_t *sums = find_values(table, container, metric, labels, room - room / 10);

	table->overflows += !sums;
	sums = sums ?: find_values(table, OTHER_CONTAINER, metric, labels, room);
	sums = sums ?: find_values(table, OTHER_CONTAINER, metric, "", table->limit);
	for (size_t i = 0; sums && i < (kind->bound_count ? kind->bound_count + 2 : 1); i++)
		sums[i] += values[i];
}

void counters_keep(struct counters *table, const char *container)
{
	struct container_series *found = map_get(&table->containers, key_of(container));

	if (found)
		found->seen_ns = table->time_ns;
}

static void destroy_container(void *value)
{
	struct container_series *container = value;

	intern_for_each(struct series, series, &container->series)
		free(series->values);
	intern_deinit(&container->series);
	free(container);
}

void counters_forget(struct counters *table, uint64_t age_ns)
{
	scoped(vec) VEC(uint64_t) keys = {};

	map_for_each(slot, &table->containers) {
		const struct container_series *container = slot->value;

		if (table->time_ns - container->seen_ns > age_ns)
			table->is_out_of_memory |= !vec_push(&keys, slot->key);
	}
	vec_for_each(key, &keys) {
		struct container_series *container = map_remove(&table->containers, *key);

		table->count -= container->count;
		destroy_container(container);
	}
}

void counters_deinit(struct counters *table)
{
	map_deinit(&table->containers, destroy_container);
}

/* ---- The text ---- */

void counters_print_heading(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void counters_print_seconds(FILE *out, uint64_t ns)
{
	print_unsigned(out, ns / NS_PER_S);
	putc_unlocked('.', out);
	print_digits(out, ns % NS_PER_S, 10, 9, '0');
}

struct line {
	FILE *out;
	const struct metric *metric;
	const char *container;
	const char *labels;
};

/* Leaves the list of labels open. */
static void start_line(const struct line *line, const char *suffix)
{
	const char *words[] = { line->metric->name,	  suffix,      "{", line->container,
				*line->labels ? "," : "", line->labels };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		fputs_unlocked(words[i], line->out);
}

static void end_line(const struct line *line, uint64_t value, bool is_time)
{
	print_word(line->out, "} ");
	(is_time ? counters_print_seconds : print_unsigned)(line->out, value);
	putc_unlocked('\n', line->out);
}

static void print_histogram(const struct line *line, const uint64_t *values)
{
	size_t last = line->metric->bound_count;
	uint64_t count = 0;

	for (size_t i = 0; i <= last; i++) {
		start_line(line, "_bucket");
		print_word(line->out, ",le=\"");
		if (i < last)
			counters_print_seconds(line->out, line->metric->bounds_ns[i]);
		else
			print_word(line->out, "+Inf");
		putc_unlocked('"', line->out);
		end_line(line, count += values[i], false);
	}
	start_line(line, "_sum");
	end_line(line, values[last + 1], true);
	start_line(line, "_count");
	end_line(line, count, false);
}

static void print_container(const struct counters *table, size_t metric,
			    const struct container_series *container, FILE *out)
{
	intern_for_each(struct series, series, &container->series) {
		const char *key = intern_key(series);
		struct line line = { out, &table->metrics[metric], container->labels, key + 1 };

		if ((uint8_t)*key != metric)
			continue;
		if (line.metric->bound_count) {
			print_histogram(&line, series->values);
		} else {
			start_line(&line, "");
			end_line(&line, *series->values, line.metric->is_time);
		}
	}
}

void counters_print(const struct counters *table, FILE *out)
{
	for (size_t i = 0; i < table->metric_count; i++) {
		const struct metric *metric = &table->metrics[i];

		counters_print_heading(out, metric->name,
				       metric->bound_count ? "histogram" : "counter", metric->help);
		map_for_each(slot, &table->containers)
			print_container(table, i, slot->value, out);
	}
}
