/* One JSON object, written as it is made: its arrays may be too large to hold. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "model/correlator.h"

/* Set the first two fields only. A NULL value, as jansson gives without memory, is an error. */
struct json_writer {
	FILE *out;
	bool is_one_line;
	size_t members;
	size_t items;
	bool is_in_array;
	bool has_failed;
};

/* These take over the caller's reference to `value`. */
void json_write_member(struct json_writer *writer, const char *key, json_t *value);
void json_write_item(struct json_writer *writer, json_t *value);

/* Starts a member that holds the items which follow. */
void json_write_array(struct json_writer *writer, const char *key);
int json_write_end(struct json_writer *writer, struct cb_error *err);

/* A string of any bytes: those that are not UTF-8 become \xNN. */
json_t *json_text(const char *text);

static inline json_t *json_text_or_null(const char *text)
{
	return text && *text ? json_text(text) : json_null();
}

/* These add to an object or an array. On failure they free both values and return NULL. */
json_t *json_with(json_t *object, const char *key, json_t *value);
json_t *json_with_count(json_t *object, const char *key, uint64_t count);
json_t *json_with_stack(json_t *object, const struct stack *stack); /* its three keys */
json_t *json_with_item(json_t *array, json_t *item);

/* What a stream lost, by kind. */
json_t *json_loss(const struct stream_totals *totals);

/* JSON's integers end at INT64_MAX. */
static inline json_int_t json_count(uint64_t count)
{
	return count > INT64_MAX ? INT64_MAX : (json_int_t)count;
}
