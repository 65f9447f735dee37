/* Numbers and words for output that has a line per call: several times as fast as fprintf(). */
#pragma once

#include <stdint.h>
#include <stdio.h>

static inline void print_word(FILE *out, const char *word)
{
	for (; *word; word++)
		putc_unlocked(*word, out);
}

/* At least `width` characters, up to 24, filled on the left. */
static inline void print_digits(FILE *out, uint64_t value, unsigned base, int width, char fill)
{
	char digits[24];
	int count = 0;

	do {
		digits[count++] = "0123456789abcdef"[value % base];
		value /= base;
	} while (value);
	while (count < width)
		digits[count++] = fill;
	while (count)
		putc_unlocked(digits[--count], out);
}

static inline void print_unsigned(FILE *out, uint64_t value)
{
	print_digits(out, value, 10, 0, 0);
}

static inline void print_signed(FILE *out, int64_t value)
{
	if (value < 0)
		putc_unlocked('-', out);
	print_unsigned(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

/* "0x1f", or "0". */
static inline void print_hex(FILE *out, uint64_t value)
{
	if (value)
		print_word(out, "0x");
	print_digits(out, value, 16, 0, 0);
}

/* "0644", or "000". */
static inline void print_octal(FILE *out, uint64_t value)
{
	putc_unlocked('0', out);
	print_digits(out, value, 8, 2, '0');
}
