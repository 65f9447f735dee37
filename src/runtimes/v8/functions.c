/* From a SharedFunctionInfo to a name, a script and a line. */
#include "base/numbers.h"
#include "base/sorted.h"
#include "base/text.h"
#include "runtimes/v8/engine.h"

#define MAX_NAME_CHARACTERS 512
#define MAX_SOURCE_CHARACTERS (64 * MIB)
#define MAX_LINES (2 * MIB)
#define SOURCE_STEP_CHARACTERS 16384
#define MAX_STRING_PARTS 64

/* A string's type is below FIRST_OTHER_TYPE, and says how its characters are kept. */
#define FIRST_OTHER_TYPE 128
#define STRING_FORM 7
#define IS_ONE_BYTE 8
#define IS_UNCACHED 16
enum string_form {
	SEQUENTIAL = 0,
	CONCATENATED = 1,
	EXTERNAL = 2,
	SLICED = 3,
	THIN = 5
};
#define STRING_LENGTH 12
#define STRING_FIRST 16
#define STRING_SECOND 24

#define SCRIPT_SOURCE 8
#define SCRIPT_NAME 16
#define SCRIPT_FIRST_LINE 24
#define DEBUG_INFO_SCRIPT 24
#define MAX_LISTED_LOCALS 75

struct script {
	const char *name;
	uint32_t first_line;
	bool has_lines;
	VEC(struct line { uint32_t start; }) line_starts; /* but for the first line's */
};

static uint32_t string_length(struct runtime_process *process, uint64_t string)
{
	if (v8_type(process, string) >= FIRST_OTHER_TYPE)
		return 0;
	return process_u32(process, string - V8_TAG + STRING_LENGTH);
}

/* Reads up to `count` characters that lie together, and returns how many. */
static size_t read_part(struct runtime_process *process, uint64_t string, uint64_t from,
			uint16_t *text, size_t count)
{
	for (int depth = 0; depth < MAX_STRING_PARTS; depth++) {
		uint16_t type = v8_type(process, string);
		uint64_t length = string_length(process, string);
		uint64_t first = v8_field(process, string, STRING_FIRST);
		uint64_t second = v8_field(process, string, STRING_SECOND);
		uint64_t data = string - V8_TAG + STRING_FIRST;
		size_t width = type & IS_ONE_BYTE ? 1 : 2;

		if (from >= length)
			return 0;
		count = min_u64(count, length - from);
		switch (type & STRING_FORM) {
		case CONCATENATED:
			length = string_length(process, first);
			string = from < length ? first : second;
			from -= from < length ? 0 : length;
			continue;
		case SLICED:
			from += second >> 32;
			/* fall through */
		case THIN:
			string = first;
			continue;
		case EXTERNAL:
			data = type & IS_UNCACHED ? 0 : second;
			break;
		default:
			break;
		}
		if (!process_read(process, data + from * width, text, count * width))
			return 0;
		for (size_t i = count; width == 1 && i-- > 0;)
			text[i] = ((const uint8_t *)text)[i];
		/* The collector may have moved it meanwhile. */
		return v8_type(process, string) == type ? count : 0;
	}
	return 0;
}

/*
 * Asked after `value` has been read from a field and followed. The collector first marks an object
 * as moved, then updates the references to it, and only then lets another take its place.
 */
static bool has_stayed(struct runtime_process *process, uint64_t object, uint64_t offset,
		       uint64_t value)
{
	return (is_small_integer(value) || v8_type(process, value) != V8_NO_TYPE) &&
	       v8_field(process, object, offset) == value && v8_type(process, object) != V8_NO_TYPE;
}

/* The string in a field, or "" if that holds something else. NULL if it cannot be read. */
static const char *keep_string(struct runtime_process *process, uint64_t object, uint64_t offset)
{
	struct engine *engine = process->state;
	uint64_t string = v8_field(process, object, offset);
	size_t length = min_u64(string_length(process, string), MAX_NAME_CHARACTERS);
	uint16_t text[MAX_NAME_CHARACTERS];
	char name[3 * MAX_NAME_CHARACTERS + 1];
	bool is_new = false;

	for (size_t done = 0, count; done < length; done += count)
		if (!(count = read_part(process, string, done, text + done, length - done)))
			return NULL;
	if (!has_stayed(process, object, offset, string))
		return NULL;
	text_from_units(text, length, sizeof(*text), name, sizeof(name));

	const void *value = intern(&engine->strings, name, strlen(name), &is_new);

	if (is_new)
		engine->cached_bytes += strlen(name) + 64;
	return value ? intern_key(value) : NULL;
}

/* V8 counts a script's lines only when it needs them, so they are counted here. */
static bool find_lines(struct runtime_process *process, uint64_t source, struct script *script)
{
	size_t length = string_length(process, source);
	uint16_t text[SOURCE_STEP_CHARACTERS], previous = 0;
	size_t short_parts = 0;

	if (!length || length > MAX_SOURCE_CHARACTERS)
		return false;
	for (size_t done = 0, count; done < length; done += count) {
		count = read_part(process, source, done, text, ARRAY_SIZE(text));
		short_parts += count < ARRAY_SIZE(text);
		if (!count || short_parts > MAX_STRING_PARTS ||
		    script->line_starts.count > MAX_LINES)
			return false;
		for (size_t i = 0; i < count; previous = text[i++]) {
			if (text[i] != '\n' && text[i] != '\r' && (text[i] | 1) != 0x2029)
				continue;
			script->line_starts.count -= previous == '\r' && text[i] == '\n';
			if (!vec_push(&script->line_starts, (struct line){ done + i + 1 }))
				return false;
		}
	}
	return true;
}

static void script_destroy(void *value)
{
	struct script *script = value;

	vec_deinit(&script->line_starts);
	free(script);
}

void v8_forget_scripts(struct engine *engine)
{
	map_deinit(&engine->scripts, script_destroy);
}

/* Each worker thread numbers its own scripts, so the address is part of the key. */
static const struct script *find_script(struct runtime_process *process, uint64_t object)
{
	struct engine *engine = process->state;
	uint64_t key = mix(mix(object, 0), v8_field(process, object, V8_SCRIPT_ID));
	struct script *script = map_get(&engine->scripts, key);

	if (script)
		return script;

	const char *name = keep_string(process, object, SCRIPT_NAME);
	uint64_t source = v8_field(process, object, SCRIPT_SOURCE);

	if (!name || !(script = map_add_zeroed(&engine->scripts, key, sizeof(*script))))
		return NULL;
	/* An ES module is named by its URL. */
	script->name = name + (starts_with(name, "file:///") ? strlen("file://") : 0);
	script->first_line = 1 + v8_integer(process, object, SCRIPT_FIRST_LINE);
	script->has_lines = find_lines(process, source, script);
	if (!has_stayed(process, object, SCRIPT_SOURCE, source)) {
		script_destroy(map_remove(&engine->scripts, key));
		return NULL;
	}
	engine->cached_bytes += 128 + script->line_starts.capacity * sizeof(struct line);
	return script;
}

static uint32_t line_at(const struct script *script, int64_t position)
{
	if (position < 0 || !script->has_lines)
		return 0;
	return script->first_line + count_up_to(&script->line_starts, start, position);
}

/*
 * A function's ScopeInfo lists the names of its captured variables, or has one table of them, and
 * then their properties. Next come its own name, a number, and the name that V8 inferred for it.
 */
static const char *name_in_scope(struct runtime_process *process, uint64_t scope)
{
	const struct v8_constants *known = &((struct engine *)process->state)->constants;
	uint64_t locals = v8_integer(process, scope, 8 + 8ULL * known->scope_local_count);
	uint64_t at =
		8 + 8 * (known->scope_names + (locals < MAX_LISTED_LOCALS ? locals : 1) + locals);

	if (!is_small_integer(v8_field(process, scope, at + 8)))
		return NULL;

	const char *name = keep_string(process, scope, at);

	return name && !*name ? keep_string(process, scope, at + 16) : name;
}

bool v8_read_function(struct runtime_process *process, uint64_t shared, int64_t position,
		      struct source_location *location)
{
	const struct engine *engine = process->state;
	const struct v8_constants *known = &engine->constants;
	uint64_t name = v8_field(process, shared, engine->version->shared_name);
	uint64_t origin = v8_field(process, shared, engine->version->shared_script);
	uint64_t object = origin;
	bool is_whole_script =
		!process_u32(process, shared - V8_TAG + engine->version->shared_literal_id);

	*location = (struct source_location){ "", "" };
	if (v8_type(process, name) != known->scope_type)
		location->function = keep_string(process, shared, engine->version->shared_name);
	else if (!is_whole_script)
		location->function = name_in_scope(process, name);
	if (location->function && !*location->function)
		location->function = "<anonymous>";
	if (v8_type(process, object) == known->debug_info_type)
		object = v8_field(process, object, DEBUG_INFO_SCRIPT);
	/* A builtin, such as Array's forEach, has no script. */
	if (v8_type(process, object) == known->script_type) {
		const struct script *script = find_script(process, object);

		if (!script)
			return false;
		location->file = script->name;
		location->line = line_at(script, position);
	}
	return location->function &&
	       has_stayed(process, shared, engine->version->shared_name, name) &&
	       has_stayed(process, shared, engine->version->shared_script, origin) &&
	       (object == origin || has_stayed(process, origin, DEBUG_INFO_SCRIPT, object)) &&
	       v8_type(process, shared) == known->shared_type;
}
