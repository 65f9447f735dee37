#include "formats/listing.h"

#include "base/numbers.h"
#include "base/scoped.h"
#include "base/text.h"

static void print_text(const struct listing *listing, const char *text)
{
	if (listing->json)
		text_print_json(listing->out, text);
	else
		text_print(listing->out, text, NULL);
}

static void start_line(struct listing *listing, bool is_item)
{
	static const char spaces[] = "                        ";
	size_t indent = 2 * (size_t)(listing->depth - 1);

	if (listing->is_item_start)
		indent -= 2;
	fwrite_unlocked(spaces, 1, indent, listing->out);
	if (listing->is_item_start || is_item)
		fputs_unlocked("- ", listing->out);
	listing->is_item_start = false;
}

static void start_value(struct listing *listing, const char *key)
{
	if (!listing->json)
		start_line(listing, !key);
	else if (listing->has_sibling)
		fputs_unlocked(listing->depth <= 2 ? ",\n" : ", ", listing->out);
	listing->has_sibling = true;
	if (key) {
		print_text(listing, key);
		fputs_unlocked(": ", listing->out);
	}
}

static void end_value(const struct listing *listing)
{
	if (!listing->json)
		putc_unlocked('\n', listing->out);
}

static void open_nested(struct listing *listing, const char *key, const char brackets[2])
{
	if (listing->json) {
		start_value(listing, key);
		putc_unlocked(brackets[0], listing->out);
	} else if (key) {
		start_line(listing, false);
		print_text(listing, key);
		fputs_unlocked(":\n", listing->out);
	} else {
		listing->is_item_start = listing->depth > 0;
	}
	listing->has_sibling = false;
	listing->closers[listing->depth++] = brackets[1];
}

void listing_open_object(struct listing *listing, const char *key)
{
	open_nested(listing, key, "{}");
}

void listing_open_list(struct listing *listing, const char *key)
{
	open_nested(listing, key, "[]");
}

void listing_close(struct listing *listing)
{
	listing->depth--;
	listing->has_sibling = true;
	listing->is_item_start = false;
	if (listing->json)
		fprintf(listing->out, "%c%s", listing->closers[listing->depth],
			listing->depth ? "" : "\n");
}

/* Most of a listing is numbers, and printf() takes several times as long. */
static inline void print_digits(FILE *out, uint64_t value, unsigned int base)
{
	char digits[20];
	size_t start = sizeof(digits);

	do
		digits[--start] = "0123456789abcdef"[value % base];
	while (value /= base);
	fwrite_unlocked(digits + start, 1, sizeof(digits) - start, out);
}

void listing_unsigned(struct listing *listing, const char *key, uint64_t value)
{
	start_value(listing, key);
	print_digits(listing->out, value, 10);
	end_value(listing);
}

void listing_signed(struct listing *listing, const char *key, int64_t value)
{
	start_value(listing, key);
	if (value < 0)
		putc_unlocked('-', listing->out);
	print_digits(listing->out, value < 0 ? -(uint64_t)value : (uint64_t)value, 10);
	end_value(listing);
}

void listing_hex(struct listing *listing, const char *key, uint64_t value)
{
	start_value(listing, key);
	fputs_unlocked(listing->json ? "\"0x" : "0x", listing->out);
	print_digits(listing->out, value, 16);
	putc_unlocked(listing->json ? '"' : '\n', listing->out);
}

void listing_text(struct listing *listing, const char *key, const char *text)
{
	start_value(listing, key);
	print_text(listing, text);
	end_value(listing);
}

void listing_chars(struct listing *listing, const char *key, struct cursor chars)
{
	scoped(free) char *text =
		chars.size ? strndup((const char *)chars.bytes, chars.size) : NULL;

	listing_text(listing, key, text ? text : "");
}

void listing_bytes(struct listing *listing, const char *key, struct cursor bytes)
{
	start_value(listing, key);
	fputs_unlocked(listing->json ? "\"" : "", listing->out);
	for (size_t i = 0; i < bytes.size; i++) {
		print_digits(listing->out, bytes.bytes[i] >> 4, 16);
		print_digits(listing->out, bytes.bytes[i] & 15, 16);
	}
	putc_unlocked(listing->json ? '"' : '\n', listing->out);
}

void listing_bits(struct listing *listing, const char *key, uint64_t value, const char *names)
{
	const char *quote = listing->json ? "\"" : "";
	const char *separator = "";

	start_value(listing, key);
	fputs_unlocked(listing->json ? "[" : value ? "" : "0", listing->out);
	for (int bit = 0; bit < 64 && value >> bit; bit++) {
		int length = (int)strcspn(names, " ");

		if (value >> bit & 1) {
			if (length && *names != '-')
				fprintf(listing->out, "%s%s%.*s%s", separator, quote, length, names,
					quote);
			else
				fprintf(listing->out, "%s%sbit_%d%s", separator, quote, bit, quote);
			separator = listing->json ? ", " : "|";
		}
		names += length + (names[length] == ' ');
	}
	putc_unlocked(listing->json ? ']' : '\n', listing->out);
}

static uint64_t take_unsigned(struct cursor *in, char type)
{
	if (type == 'b')
		return cursor_u8(in);
	if (type == 'h')
		return cursor_u16(in);
	return type == 'u' || type == 'i' || type == 'x' ? cursor_u32(in) : cursor_u64(in);
}

static struct cursor take_sized(struct cursor *in, const char *type)
{
	uint64_t size = strtoul(type + 1, NULL, 10);

	if (*type == 's')
		return cursor_split(in, cursor_u32(in));
	return cursor_split(in, size ? size : cursor_left(in));
}

static void list_field(struct listing *listing, struct cursor *in, const char *key,
		       const char *type)
{
	if (*type == 'z') {
		listing_text(listing, key, cursor_string(in));
	} else if (*type == '_') {
		take_sized(in, type);
	} else if (*type == 'y') {
		listing_bytes(listing, key, take_sized(in, type));
	} else if (*type == 's' || *type == 'c') {
		listing_chars(listing, key, take_sized(in, type));
	} else {
		uint64_t value = take_unsigned(in, *type);

		if (in->missing_bytes)
			return;
		if (*type == 'x' || *type == 'X')
			listing_hex(listing, key, value);
		else if (*type == 'i' || *type == 'I')
			listing_signed(listing, key,
				       *type == 'i' ? (int32_t)value : (int64_t)value);
		else
			listing_unsigned(listing, key, value);
	}
}

static const char *next_word(const char *layout)
{
	layout += strcspn(layout, " ");
	return layout + (*layout == ' ');
}

/* Returns the word after the list's end. */
static const char *list_items(struct listing *listing, struct cursor *in, const char *key,
			      const char *type)
{
	const char *item = next_word(type);
	const char *end = item;
	bool is_open_ended = type[1] == '*';
	uint64_t count = is_open_ended ? UINT64_MAX : take_unsigned(in, type[1]);

	listing_open_list(listing, key);
	for (; count && !in->missing_bytes && (cursor_left(in) || !is_open_ended); count--) {
		if (*item != ':')
			listing_open_object(listing, NULL);
		listing_layout(listing, in, item);
		if (*item != ':')
			listing_close(listing);
	}
	listing_close(listing);
	for (int depth = 1; depth; end++)
		depth += (*end == '[') - (*end == ']');
	return next_word(end);
}

void listing_layout(struct listing *listing, struct cursor *in, const char *layout)
{
	while (*layout && *layout != ']' && !in->missing_bytes) {
		size_t length = strcspn(layout, ":");
		char key[32] = {};

		if (*layout == '?') {
			if (!cursor_left(in))
				return;
			layout = next_word(layout);
			continue;
		}
		memcpy(key, layout, min_u64(length, sizeof(key) - 1));
		if (layout[length + 1] == '[') {
			layout = list_items(listing, in, key, layout + length + 1);
		} else {
			list_field(listing, in, length ? key : NULL, layout + length + 1);
			layout = next_word(layout);
		}
	}
}
