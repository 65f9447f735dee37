#include "base/units.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

#define BLANKS " \t\r\n"
#define DIGITS "0123456789"

struct unit {
	const char *spellings; /* each ends in a space */
	uint64_t factor;
};

static const struct unit time_units[] = {
	{ "ns nsec nsecs nanosecond nanoseconds ", 1 },
	{ "us \u00b5s \u03bcs usec usecs microsecond microseconds ", NS_PER_US },
	{ "ms msec msecs millisecond milliseconds ", NS_PER_MS },
	{ "s sec secs second seconds ", NS_PER_S },
	{ "m min mins minute minutes ", 60 * NS_PER_S },
	{ "h hr hrs hour hours ", 3600 * NS_PER_S },
	{ "d day days ", 86400 * NS_PER_S },
	{},
};

static const struct unit size_units[] = {
	{ " b byte bytes ", 1 }, { "k kb kib ", KIB },	      { "m mb mib ", MIB },
	{ "g gb gib ", GIB },	 { "t tb tib ", 1024 * GIB }, {},
};

/* 0 for an unknown unit. */
static uint64_t find_factor(const struct unit *units, const char *word, size_t length)
{
	for (; units->spellings; units++)
		for (const char *at = units->spellings; *at; at = strchr(at, ' ') + 1)
			if (strcspn(at, " ") == length && !strncasecmp(at, word, length))
				return units->factor;
	return 0;
}

/* Takes a number and its unit off `*text`: -EINVAL without the one, -ENOENT without the other. */
static int take_quantity(const char **text, const struct unit *units, uint64_t *out)
{
	const char *whole = *text + strspn(*text, BLANKS);
	size_t whole_digits = strspn(whole, DIGITS);
	const char *fraction = whole + whole_digits + (whole[whole_digits] == '.');
	size_t fraction_digits = strspn(fraction, DIGITS);
	const char *word = fraction + fraction_digits + strspn(fraction + fraction_digits, BLANKS);
	size_t word_length = strcspn(word, DIGITS BLANKS);
	uint64_t factor = find_factor(units, word, word_length);
	uint64_t value = 0, part = 0;

	if (!whole_digits && !fraction_digits)
		return -EINVAL;
	if (!factor)
		return -ENOENT;
	for (size_t i = 0; i != whole_digits; i++)
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, (whole[i] - '0') * factor, &value))
			return -ERANGE;
	while (fraction_digits--)
		part = (part + (fraction[fraction_digits] - '0') * factor) / 10;
	*text = word + word_length + strspn(word + word_length, BLANKS);
	return __builtin_add_overflow(value, part, out) ? -ERANGE : 0;
}

int parse_duration(const char *text, uint64_t *ns, struct cb_error *err)
{
	const char *rest = text;
	uint64_t total = 0;

	if (strchr(text, '0') && !text[strspn(text, "0." BLANKS)]) {
		*ns = 0;
		return 0;
	}
	/* "1m30s" has two parts. */
	do {
		uint64_t part = 0;
		int rc = take_quantity(&rest, time_units, &part);

		if (rc == -ERANGE || __builtin_add_overflow(total, part, &total))
			return error_set(err, -ERANGE, "\"%s\" is too long a time", text);
		if (rc == -ENOENT)
			return error_set(err, -EINVAL,
					 "\"%s\" needs a unit of time: ns, us, ms, s, min, h or d",
					 text);
		if (rc < 0)
			return error_set(err, rc, "\"%s\" is not a time such as 5ms or 1.5s", text);
	} while (*rest);
	*ns = total;
	return 0;
}

int parse_duration_or_seconds(const char *text, uint64_t *ns, struct cb_error *err)
{
	char with_unit[64];

	if (!*text || text[strspn(text, "0123456789.")] || strlen(text) + 2 > sizeof(with_unit))
		return parse_duration(text, ns, err);
	snprintf(with_unit, sizeof(with_unit), "%ss", text);
	return parse_duration(with_unit, ns, err);
}

int parse_size(const char *text, uint64_t *bytes, struct cb_error *err)
{
	const char *rest = text;
	uint64_t value = 0;
	int rc = take_quantity(&rest, size_units, &value);

	if (rc == -ERANGE)
		return error_set(err, rc, "\"%s\" is too large a size", text);
	if (rc < 0 || *rest)
		return error_set(err, -EINVAL, "\"%s\" is not a size such as 512K, 16M or 1.5G",
				 text);
	*bytes = value;
	return 0;
}

int parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *count, struct cb_error *err)
{
	static const struct unit no_unit[] = { { " ", 1 }, {} };
	const char *rest = text;
	uint64_t value = 0;

	if (take_quantity(&rest, no_unit, &value) < 0 || *rest || strchr(text, '.') ||
	    value < min || value > max)
		return error_set(err, -EINVAL,
				 "\"%s\" is not a whole number from %" PRIu64 " to %" PRIu64, text,
				 min, max);
	*count = value;
	return 0;
}

struct quantity format_duration(uint64_t ns)
{
	static const char *const names[] = { "\u00b5s", "ms", "s" };
	struct quantity quantity;
	double value = (double)ns / NS_PER_US;
	size_t unit = 0;

	if (ns < NS_PER_US) {
		snprintf(quantity.text, sizeof(quantity.text), "%" PRIu64 " ns", ns);
		return quantity;
	}
	/* Three digits; the limits are where rounding would make a fourth. */
	for (; value >= 999.5 && unit != ARRAY_SIZE(names) - 1; unit++)
		value /= 1000;
	snprintf(quantity.text, sizeof(quantity.text), "%.*f %s", (value < 99.95) + (value < 9.995),
		 value, names[unit]);
	return quantity;
}

struct quantity format_exact_duration(uint64_t ns)
{
	static const char *const names[] = { "ns", "us", "ms", "s" };
	struct quantity quantity;
	size_t unit = 0;

	for (; ns % 1000 == 0 && unit != ARRAY_SIZE(names) - 1; unit++)
		ns /= 1000;
	snprintf(quantity.text, sizeof(quantity.text), "%" PRIu64 "%s", ns, names[unit]);
	return quantity;
}

struct quantity format_size(uint64_t bytes)
{
	static const char *const names[] = { "B", "KB", "MB", "GB", "TB", "PB", "EB" };
	struct quantity quantity;
	double value = (double)bytes;
	size_t unit = 0;

	for (; value >= 1023.5 && unit != ARRAY_SIZE(names) - 1; unit++)
		value /= KIB;
	snprintf(quantity.text, sizeof(quantity.text), "%.*f %s", unit && value < 99.95, value,
		 names[unit]);
	return quantity;
}

struct quantity format_count(uint64_t count)
{
	struct quantity quantity;
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	char *end = quantity.text;

	for (int i = 0; i != length; i++) {
		if (i && (length - i) % 3 == 0)
			*end++ = ',';
		*end++ = digits[i];
	}
	*end = '\0';
	return quantity;
}
