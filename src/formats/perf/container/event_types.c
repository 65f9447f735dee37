#include "formats/perf/container/event_types.h"

#include <inttypes.h>
#include <regex.h>

#include "base/numbers.h"
#include "base/text.h"

#define MAX_FORMAT_BYTES (32 * KIB)
#define STAND_IN "unknown:tracepoint_"

DEFINE_SCOPED(regex, regex_t *, regfree)

void event_types_deinit(struct event_types *types)
{
	tep_free(types->tep);
	map_deinit(&types->formats, NULL);
}

#define WORD "[A-Za-z_][A-Za-z0-9_]*"
#define TYPE WORD "( " WORD "| ?\\*+(const)?| __attribute__\\(\\(" WORD "\\)\\))*"
#define FIXED TYPE "( |\\*)" WORD "(\\[[A-Za-z0-9_ ()+*/-]*\\])?"
#define DYNAMIC "__(data|rel)_loc( " WORD ")+\\[\\] " WORD
#define FIELD_LINE \
	"\tfield:(" FIXED "|" DYNAMIC ");\toffset:[0-9]+;\tsize:[0-9]+;(\tsigned:[01];)?\n"

/* libtraceevent crashes on some malformed formats, so it gets only those of the kernel's shape. */
static const char format_pattern[] =
	"^name: [A-Za-z0-9_]+\nID: [0-9]+\nformat:\n(" FIELD_LINE ")+\n(" FIELD_LINE ")*$";

/* It leaks at an attribute's parentheses, and evaluates lengths, which the sizes tell anyway. */
static void blank_expressions(char *text)
{
	for (char *at = text; (at = strpbrk(at, "()"));)
		*at = '_';
	while ((text = strchr(text, '['))) {
		size_t length = strcspn(++text, "]");

		if (strspn(text, "0123456789") < length)
			memset(text, '0', length);
	}
}

/* We need only the fields, so the print statement, a language of its own, is left out. */
static int add_format(struct event_types *types, const struct tracepoint_format *format,
		      const regex_t *shape, struct cb_error *err)
{
	static const char no_print[] = "\nprint fmt: \"\"\n";
	const char *print = format->text_bytes ? memmem(format->text, format->text_bytes, no_print,
							strlen("\nprint fmt:"))
					       : NULL;
	scoped(blob) struct blob text = {};
	struct tep_event *event = NULL;

	if (!print || print - format->text > (ptrdiff_t)MAX_FORMAT_BYTES)
		return 0;
	blob_printf(&text, "%.*s%c", (int)(print - format->text), format->text, 0);
	if (text.failed)
		return error_no_memory(err);
	if (regexec(shape, (const char *)text.bytes.items, 0, NULL, 0) != 0)
		return 0;
	blank_expressions((char *)text.bytes.items);
	text.bytes.count--;
	blob_put(&text, no_print, strlen(no_print));
	if (text.failed)
		return error_no_memory(err);
	if (tep_parse_format(types->tep, &event, (const char *)text.bytes.items, text.bytes.count,
			     format->system) != 0)
		return 0;
	return map_put(&types->formats, event->id, event) ? 0 : error_no_memory(err);
}

static int read_formats(struct event_types *types, const struct perf_metadata *metadata,
			struct cb_error *err)
{
	struct tracing_data_reader reader = { metadata_feature(metadata, FEATURE_TRACING_DATA) };
	struct tracepoint_format format;
	regex_t compiled;

	if (regcomp(&compiled, format_pattern, REG_EXTENDED | REG_NOSUB) != 0)
		return error_no_memory(err);

	scoped(regex) regex_t *shape = &compiled;

	types->has_read_formats = true;
	types->tep = tep_alloc();
	if (!types->tep)
		return error_no_memory(err);
	tep_set_loglevel(TEP_LOG_NONE);
	for (size_t i = 0; i < PERF_MAX_ATTRS && tracing_data_next(&reader, &format); i++) {
		tep_set_long_size(types->tep, reader.long_bytes);
		TRY(add_format(types, &format, shape, err));
	}
	return 0;
}

struct tep_event *event_types_format(const struct event_types *types, const struct perf_attr *attr)
{
	if (attr->fields.type != PERF_TYPE_TRACEPOINT)
		return NULL;
	return map_get(&types->formats, attr->fields.config);
}

static int name_attr(const struct event_types *types, struct perf_attr *attr, struct cb_error *err)
{
	static const char *const hardware[] = { "cycles",	"instructions", "cache-references",
						"cache-misses", "branches",	"branch-misses" };
	static const char *const software[] = {
		"cpu-clock",	    "task-clock",   "page-faults",  "context-switches",
		"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
		"emulation-faults", "dummy",	    "bpf-output",
	};
	const struct tep_event *format = event_types_format(types, attr);
	uint32_t type = attr->fields.type;
	uint64_t config = attr->fields.config;
	char name[256];

	if (format)
		snprintf(name, sizeof(name), "%s:%s", format->system, format->name);
	else if (type == PERF_TYPE_HARDWARE && config < ARRAY_SIZE(hardware))
		snprintf(name, sizeof(name), "%s", hardware[config]);
	else if (type == PERF_TYPE_SOFTWARE && config < ARRAY_SIZE(software))
		snprintf(name, sizeof(name), "%s", software[config]);
	else if (type == PERF_TYPE_TRACEPOINT)
		snprintf(name, sizeof(name), STAND_IN "%" PRIu64, config);
	else
		snprintf(name, sizeof(name), "type=%" PRIu32 ",config=0x%" PRIx64, type, config);
	return metadata_name_attr(attr, name, sizeof(name), err);
}

/* simpleperf has its formats among the records, after we may have needed names. */
static void forget_stand_ins(struct event_types *types, struct perf_metadata *metadata)
{
	vec_for_each(attr, &metadata->attrs)
		if ((*attr)->name && starts_with((*attr)->name, STAND_IN))
			free(move((*attr)->name));
	types->named_count = 0;
}

int event_types_update(struct event_types *types, struct perf_metadata *metadata,
		       struct cb_error *err)
{
	if (!types->has_read_formats && metadata_has(metadata, FEATURE_TRACING_DATA)) {
		TRY(read_formats(types, metadata, err));
		forget_stand_ins(types, metadata);
	}
	while (types->named_count < metadata->attrs.count)
		TRY(name_attr(types, metadata->attrs.items[types->named_count++], err));
	return 0;
}

uint64_t take_number(struct cursor *in, size_t size, bool is_signed)
{
	switch (size) {
	case 1:
		return is_signed ? (uint64_t)(int8_t)cursor_u8(in) : cursor_u8(in);
	case 2:
		return is_signed ? (uint64_t)(int16_t)cursor_u16(in) : cursor_u16(in);
	case 4:
		return is_signed ? (uint64_t)(int32_t)cursor_u32(in) : cursor_u32(in);
	case 8:
		return cursor_u64(in);
	default:
		return 0;
	}
}

struct cursor field_bytes(const struct tep_format_field *field, struct cursor raw)
{
	struct cursor in = raw;

	cursor_take(&in, (uint32_t)field->offset);

	struct cursor bytes = cursor_split(&in, (uint32_t)field->size);

	if (!(field->flags & TEP_FIELD_IS_DYNAMIC))
		return bytes;

	uint32_t location = cursor_u32(&bytes);

	cursor_take(&raw,
		    (location & 0xffff) + (field->flags & TEP_FIELD_IS_RELATIVE ? in.position : 0));
	return cursor_split(&raw, location >> 16);
}
