/* Hexadecimal fields of text files with many lines, where strtoull() would be most of the cost. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline int hex_digit(char character)
{
	unsigned int decimal = character - '0';
	unsigned int letter = (character | 0x20) - 'a';

	if (decimal < 10)
		return decimal;
	return letter < 6 ? (int)letter + 10 : -1;
}

/* Reads a number, with or without 0x, and the blanks that must follow it. */
static inline bool take_hex_field(const char **text, uint64_t *value)
{
	const char *start = *text + ((*text)[0] == '0' && ((*text)[1] | 0x20) == 'x' ? 2 : 0);
	const char *at = start;
	uint64_t sum = 0;

	for (int digit; (digit = hex_digit(*at)) >= 0 && !(sum >> 60); at++)
		sum = sum << 4 | digit;
	if (at == start || (*at != ' ' && *at != '\t'))
		return false;
	while (*at == ' ' || *at == '\t')
		at++;
	*text = at;
	*value = sum;
	return true;
}
