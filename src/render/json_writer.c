#include "render/json_writer.h"

#include "base/scoped.h"
#include "base/text.h"
#include "render/losses.h"

json_t *json_text(const char *text)
{
	scoped(free) char *valid = text_to_utf8(text);

	return valid ? json_string(valid) : NULL;
}

json_t *json_with(json_t *object, const char *key, json_t *value)
{
	if (json_object_set_new(object, key, value) == 0)
		return object;
	json_decref(object);
	return NULL;
}

json_t *json_with_count(json_t *object, const char *key, uint64_t count)
{
	return json_with(object, key, json_integer(json_count(count)));
}

json_t *json_with_item(json_t *array, json_t *item)
{
	if (json_array_append_new(array, item) == 0)
		return array;
	json_decref(array);
	return NULL;
}

json_t *json_with_stack(json_t *object, const struct stack *stack)
{
	json_t *names = json_array();
	json_t *ids = json_array();

	for (uint32_t i = 0; i < stack->count; i++) {
		names = json_with_item(names, json_text(stack->frames[i]->name));
		ids = json_with_item(ids, json_integer(stack->frames[i]->index));
	}
	object = json_with(json_with(object, "frames", names), "frame_ids", ids);
	return json_with(object, "complete", json_boolean(stack->state == STACK_COMPLETE));
}

json_t *json_loss(const struct stream_totals *totals)
{
	json_t *lost = json_object();

	for (int kind = 0; kind < LOSS_KINDS; kind++)
		lost = json_with_count(lost, loss_name(kind), totals->lost[kind]);
	return lost;
}

static void write_value(struct json_writer *writer, json_t *value)
{
	/* In ASCII, so that no control character reaches a terminal. */
	scoped(free) char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);

	writer->has_failed |= !text;
	fputs(text ? text : "null", writer->out);
	json_decref(value);
}

static const char *line_break(const struct json_writer *writer)
{
	return writer->is_one_line ? "" : "\n";
}

static void write_key(struct json_writer *writer, const char *key)
{
	fprintf(writer->out, "%s%c%s\"%s\": ", writer->is_in_array ? "]" : "",
		writer->members++ ? ',' : '{', line_break(writer), key);
	writer->is_in_array = false;
}

void json_write_member(struct json_writer *writer, const char *key, json_t *value)
{
	write_key(writer, key);
	write_value(writer, value);
}

void json_write_array(struct json_writer *writer, const char *key)
{
	write_key(writer, key);
	fputc('[', writer->out);
	writer->is_in_array = true;
	writer->items = 0;
}

void json_write_item(struct json_writer *writer, json_t *value)
{
	fputs(writer->items++ ? "," : "", writer->out);
	fputs(writer->is_one_line ? "" : "\n  ", writer->out);
	write_value(writer, value);
}

int json_write_end(struct json_writer *writer, struct cb_error *err)
{
	fprintf(writer->out, "%s%s}\n", writer->is_in_array ? "]" : "", line_break(writer));
	return writer->has_failed ? error_no_memory(err) : 0;
}
