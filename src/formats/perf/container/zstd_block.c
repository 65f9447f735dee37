#include "formats/perf/container/zstd_block.h"

#include <pthread.h>
#include <stdbool.h>
#include <string.h>

#include "base/numbers.h"

#define BLOCK_RAW 0
#define BLOCK_COMPRESSED 2
#define LITERALS_HEADER_BYTES 3
#define RAW_LITERALS_OF_20_BITS 0xc
#define ALL_TABLES_DESCRIBED 0xa8 /* FSE_Compressed_Mode for each of the three */
#define SAME_DISTANCE 1		  /* an offset value; the others are the distance plus 3 */

#define TABLE_LOG 8
#define STATES (1 << TABLE_LOG)
#define MAX_CODES 53
#define SMALL_VALUES 128

/* A sequence is three numbers. Each is written as a code, by FSE, and then some extra bits. */
enum field {
	LITERALS,
	OFFSET,
	MATCH,
	FIELDS
};

/* The extra bits of each code. Its values follow those of the code before it. */
static const uint8_t extra_bits[FIELDS][MAX_CODES] = {
	[LITERALS] = { [16] = 1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16 },
	[OFFSET] = { 0,	 1,  2,	 3,  4,	 5,  6,	 7,  8,	 9,  10, 11,
		     12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22 },
	[MATCH] = { [32] = 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16 },
};

struct bits {
	uint8_t *out;
	uint64_t pending;
	unsigned int count;
};

/* At most 56 bits may be added between two calls of flush_bits(). */
static inline void add_bits(struct bits *bits, uint64_t value, unsigned int count)
{
	bits->pending |= (value & ((1ULL << count) - 1)) << bits->count;
	bits->count += count;
}

static inline void flush_bits(struct bits *bits)
{
	memcpy(bits->out, &bits->pending, sizeof(bits->pending));
	bits->out += bits->count / 8;
	bits->pending >>= bits->count & ~7U;
	bits->count %= 8;
}

static uint8_t *end_bits(struct bits *bits)
{
	flush_bits(bits);
	return bits->out + (bits->count != 0);
}

static inline unsigned int highest_bit(uint32_t value)
{
	return 31 - __builtin_clz(value);
}

/* ---- Codes ---- */

static uint8_t small_codes[FIELDS][SMALL_VALUES];

static void find_small_codes(void)
{
	for (enum field field = 0; field < FIELDS; field++)
		for (size_t code = 0, value = 0; value < SMALL_VALUES; code++)
			for (int i = 0; i < 1 << extra_bits[field][code] && value < SMALL_VALUES;
			     i++)
				small_codes[field][value++] = code;
}

/* Turns a sequence's fields into the format's values, and finds their codes. */
static inline void code_sequence(struct zstd_sequence *sequence, uint32_t *last_distance)
{
	uint32_t literals = sequence->literal_bytes;
	uint32_t match = sequence->match_bytes - 3;
	/* Without literals, SAME_DISTANCE would mean the distance before the last. */
	uint32_t offset = literals && sequence->distance == *last_distance ? SAME_DISTANCE
									   : sequence->distance + 3;

	*last_distance = sequence->distance;
	*sequence = (struct zstd_sequence){
		literals,
		match,
		offset,
		{ literals < SMALL_VALUES ? small_codes[LITERALS][literals]
					  : highest_bit(literals) + 19,
		  highest_bit(offset),
		  match < SMALL_VALUES ? small_codes[MATCH][match] : highest_bit(match) + 36 },
	};
}

/* ---- Finite state entropy ---- */

/* Each code owns a share of the states. The reader's state gives it the code. */
struct table {
	uint16_t shares[MAX_CODES];
	uint16_t first[MAX_CODES]; /* where a code's states begin in `states` */
	uint8_t most_bits[MAX_CODES];
	uint8_t states[STATES]; /* by code, and then ascending */
};

/* Two codes always have a share, since the format has another mode for a single one. */
static void share_states(struct table *table, const uint32_t *counts, size_t total)
{
	int left = STATES, largest = 0;

	for (int code = 0; code < MAX_CODES; code++) {
		bool is_used = counts[code] || code < 2;

		table->shares[code] = is_used + (size_t)counts[code] * (STATES - MAX_CODES) / total;
		left -= table->shares[code];
		largest = counts[code] > counts[largest] ? code : largest;
	}
	table->shares[largest] += left;
}

/* The format fixes which states a code gets. */
static void spread_states(struct table *table)
{
	const unsigned int step = STATES / 2 + STATES / 8 + 3;
	uint8_t owners[STATES];
	uint16_t next[MAX_CODES];

	for (unsigned int code = 0, state = 0, used = 0; code < MAX_CODES; code++) {
		unsigned int share = table->shares[code];

		next[code] = table->first[code] = used;
		table->most_bits[code] = TABLE_LOG - highest_bit(share | 1);
		for (used += share; share--; state = (state + step) % STATES)
			owners[state] = code;
	}
	for (unsigned int state = 0; state < STATES; state++)
		table->states[next[owners[state]]++] = state;
}

/* Section 4.1.1 of the RFC. */
static uint8_t *describe_table(uint8_t *out, const struct table *table)
{
	struct bits bits = { out };

	add_bits(&bits, TABLE_LOG - 5, 4);
	for (unsigned int code = 0, left = STATES; left; flush_bits(&bits)) {
		unsigned int share = table->shares[code++];
		unsigned int width = highest_bit(left + 1) + 1;
		unsigned int short_values = (1U << width) - 2 - left;
		unsigned int value = share + 1;

		add_bits(&bits, value >= 1U << (width - 1) ? value + short_values : value,
			 width - (value < short_values));
		left -= share;
		/* A share of 0 is followed by how many more there are, in steps of up to 3. */
		for (unsigned int zeroes = 3; !share && zeroes == 3;) {
			for (zeroes = 0; zeroes < 3 && !table->shares[code]; zeroes++)
				code++;
			add_bits(&bits, zeroes, 2);
		}
	}
	return end_bits(&bits);
}

/* Returns the state that gives `code`, and adds the bits that lead from it to `state`. */
static inline unsigned int step_back(struct bits *bits, const struct table *table,
				     unsigned int state, uint8_t code)
{
	unsigned int value = state + STATES;
	unsigned int share = table->shares[code];
	unsigned int count = table->most_bits[code];

	count -= value >> count < share;
	add_bits(bits, value, count);
	return table->states[table->first[code] + (value >> count) - share];
}

/* The reader starts at the end of the bits, so everything is written last to first. */
static uint8_t *put_sequence_bits(uint8_t *out, const struct table *tables,
				  const struct zstd_sequence *sequences, size_t count)
{
	struct bits bits = { out };
	struct zstd_sequence one = sequences[--count];
	unsigned int states[FIELDS];

	for (enum field field = 0; field < FIELDS; field++)
		states[field] = tables[field].states[tables[field].first[one.codes[field]]];
	for (;;) {
		add_bits(&bits, one.literal_bytes, extra_bits[LITERALS][one.codes[LITERALS]]);
		flush_bits(&bits);
		add_bits(&bits, one.match_bytes, extra_bits[MATCH][one.codes[MATCH]]);
		add_bits(&bits, one.distance, one.codes[OFFSET]);
		flush_bits(&bits);
		if (!count)
			break;
		one = sequences[--count];
		states[OFFSET] =
			step_back(&bits, &tables[OFFSET], states[OFFSET], one.codes[OFFSET]);
		states[MATCH] = step_back(&bits, &tables[MATCH], states[MATCH], one.codes[MATCH]);
		states[LITERALS] =
			step_back(&bits, &tables[LITERALS], states[LITERALS], one.codes[LITERALS]);
	}
	add_bits(&bits, states[MATCH], TABLE_LOG);
	add_bits(&bits, states[OFFSET], TABLE_LOG);
	add_bits(&bits, states[LITERALS], TABLE_LOG);
	add_bits(&bits, 1, 1); /* marks the end */
	return end_bits(&bits);
}

/* ---- Blocks ---- */

static uint8_t *put_number(uint8_t *out, uint32_t value, size_t bytes)
{
	return mempcpy(out, &value, bytes);
}

static uint8_t *put_sequences(uint8_t *out, struct zstd_sequence *sequences, size_t count)
{
	uint32_t counts[FIELDS][MAX_CODES] = {};
	struct table tables[FIELDS];
	uint32_t last_distance = 0;

	if (count < 0x80)
		out = put_number(out, count, 1);
	else if (count < 0x7f00)
		out = put_number(out, __builtin_bswap16(0x8000 | count), 2);
	else
		out = put_number(out, 0xff | (count - 0x7f00) << 8, 3);
	*out++ = ALL_TABLES_DESCRIBED;
	for (size_t i = 0; i < count; i++) {
		code_sequence(&sequences[i], &last_distance);
		counts[LITERALS][sequences[i].codes[LITERALS]]++;
		counts[OFFSET][sequences[i].codes[OFFSET]]++;
		counts[MATCH][sequences[i].codes[MATCH]]++;
	}
	for (enum field field = 0; field < FIELDS; field++) {
		share_states(&tables[field], counts[field], count);
		spread_states(&tables[field]);
		out = describe_table(out, &tables[field]);
	}
	return put_sequence_bits(out, tables, sequences, count);
}

/* Literals stay uncoded. Most are the low bytes of times, which no code would shorten. */
static uint8_t *put_literals(uint8_t *out, const uint8_t *in, size_t size,
			     const struct zstd_sequence *sequences, size_t count)
{
	const uint8_t *in_end = in + size;
	uint8_t *end = out + LITERALS_HEADER_BYTES;

	for (size_t i = 0; i < count; i++) {
		size_t bytes = sequences[i].literal_bytes;

		memcpy(end, in, 16);
		if (bytes > 16)
			memcpy(end, in, bytes);
		end += bytes;
		in += bytes + sequences[i].match_bytes;
	}
	end = mempcpy(end, in, in_end - in);
	put_number(out, RAW_LITERALS_OF_20_BITS | (end - out - LITERALS_HEADER_BYTES) << 4,
		   LITERALS_HEADER_BYTES);
	return end;
}

uint8_t *zstd_block_write(uint8_t *out, const uint8_t *in, size_t size,
			  struct zstd_sequence *sequences, size_t count)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	uint8_t *body = out + ZSTD_BLOCK_HEADER_BYTES;
	uint8_t *end = body + size;
	uint32_t type = BLOCK_COMPRESSED;

	pthread_once(&once, find_small_codes);
	if (count)
		end = put_sequences(put_literals(body, in, size, sequences, count), sequences,
				    count);
	if (end >= body + size) {
		type = BLOCK_RAW;
		end = mempcpy(body, in, size);
	}
	put_number(out, type << 1 | (end - body) << 3, ZSTD_BLOCK_HEADER_BYTES);
	return end;
}
