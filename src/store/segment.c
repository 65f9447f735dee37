/*
 * An event becomes a run of words, which is cut into rows of 16. Both sides keep the last row that
 * went through each of 4,096 slots, and a row is stored as its difference from that one:
 *
 *   u16     the slot, the length of the time, and whether a mask follows
 *   1 to 8  the time, xor the time before
 *   u16     the mask of the words that differ
 *   ...     for each of those, a length and that many bytes of the word xor its old value
 */
#include "store/segment.h"

#include "base/numbers.h"
#include "formats/perf/container/task_records.h"
#include "formats/perf/own/decode.h"
#include "formats/perf/own/encode.h"

#define ROW_WORDS 16
#define SLOT_BITS 12
#define SLOTS (1 << SLOT_BITS)
#define HAS_MASK 0x8000
#define MAX_ROW_BYTES (2 + 8 + 2 + ROW_WORDS * 9 + 8)
#define BLOB_SLOT_BITS 14

#define WORDS_OF(type) (sizeof(type) / sizeof(uint64_t))

/* An event starts with these words. Its entry, its exit or its records follow. */
enum {
	WORD_KIND, /* from the low bits: 8 of kind, 8 of `stack` field, 16 of size in words, the CPU
		    */
	WORD_TASK, /* the pid and the tid */
	WORD_BLOBS, /* the index of the user frames and of the kernel's; 0 for none */
	HEAD_WORDS
};

/* In a call, the true time becomes how late it came, and `details.bytes` the index of a blob. */
#define WORD_OF(type, member) (HEAD_WORDS + offsetof(struct type, member) / sizeof(uint64_t))
#define ENTER_WORDS (HEAD_WORDS + WORDS_OF(struct enter_event))
#define EXIT_WORDS (HEAD_WORDS + WORDS_OF(struct exit_event))
#define MAX_WORDS (HEAD_WORDS + 2 * PERF_RECORD_MAX_BYTES / sizeof(uint64_t) + ROW_WORDS)

_Static_assert(ENTER_WORDS <= ROW_WORDS && EXIT_WORDS <= ROW_WORDS, "a call fits in one row");

/* What the packer and the reader both know. */
struct history {
	uint64_t time_ns;
	uint64_t rows[SLOTS][ROW_WORDS];
};

struct packer {
	enum abi abi;
	struct segment *segment;
	uint64_t salt; /* of the blobs' keys: it differs for each segment */
	struct {
		uint64_t key;
		uint32_t index;
	} blobs[1 << BLOB_SLOT_BITS];
	struct history history;
	uint64_t words[MAX_WORDS];
};

static const struct chain no_chain;

struct segment *segment_copy(const struct segment *segment)
{
	struct segment *copy = malloc(sizeof(*copy));

	if (!copy)
		return NULL;
	*copy = (struct segment){ 1, segment->start_ns, segment->has_opening,
				  segment->opening_events, segment->file_bytes };
	if (vec_reserve(&copy->rows, segment->rows.count + sizeof(uint64_t)) &&
	    vec_append(&copy->rows, segment->rows.items, segment->rows.count) &&
	    vec_append(&copy->blobs, segment->blobs.items, segment->blobs.count))
		return copy;
	segment_release(copy);
	return NULL;
}

void segment_release(struct segment *segment)
{
	if (!segment || --segment->references)
		return;
	vec_deinit(&segment->rows);
	vec_deinit(&segment->blobs);
	free(segment);
}

/* ---- Packing ---- */

struct packer *packer_create(enum abi abi)
{
	struct packer *packer = calloc(1, sizeof(*packer));

	if (packer)
		packer->abi = abi;
	return packer;
}

struct segment *packer_start(struct packer *packer)
{
	struct segment *segment = calloc(1, sizeof(*segment));

	if (!segment || !vec_push(&segment->blobs, 0)) {
		free(segment);
		return NULL;
	}
	segment->references = 1;
	packer->segment = segment;
	packer->salt = hash_add(packer->salt, 1);
	memset(&packer->history, 0, sizeof(packer->history));
	return segment;
}

/* Returns its index, or 0 when out of memory. */
static uint32_t append_blob(struct segment *segment, const void *bytes, size_t size)
{
	size_t words = 1 + align_up(size, 8) / 8;
	size_t index = segment->blobs.count;

	if (index + words > UINT32_MAX || !vec_reserve(&segment->blobs, words))
		return 0;
	segment->blobs.items[index] = size;
	memcpy(&segment->blobs.items[index + 1], bytes, size);
	segment->blobs.count += words;
	return index;
}

/* `id` stands for the bytes, unless it is 0. False when out of memory. */
static inline __attribute__((always_inline)) bool
find_blob(struct packer *packer, uint64_t id, const void *bytes, size_t size, uint32_t *index)
{
	*index = 0;
	if (!size)
		return true;

	uint64_t key = ((id ?: hash_bytes(bytes, size)) ^ size << 48) + packer->salt;
	__auto_type slot = &packer->blobs[top_bits(key, BLOB_SLOT_BITS)];

	if (slot->key != key || !slot->index) {
		slot->key = key;
		slot->index = append_blob(packer->segment, bytes, size);
	}
	return (*index = slot->index);
}

/* Returns how many of its bytes count, less one. */
static inline unsigned int put_word(uint8_t *out, uint64_t word)
{
	memcpy(out, &word, sizeof(word));
	return (63 - __builtin_clzll(word | 1)) / 8;
}

/* Rows with one `key` should be much alike. `count` is a constant where speed matters. */
static inline __attribute__((always_inline)) bool
put_row(struct packer *packer, uint64_t key, uint64_t time_ns, const uint64_t *words, size_t count)
{
	struct segment *segment = packer->segment;

	if (!vec_reserve(&segment->rows, MAX_ROW_BYTES))
		return false;

	uint16_t tag = top_bits(key, SLOT_BITS), mask = 0;
	uint64_t *old = packer->history.rows[tag];
	uint8_t *out = segment->rows.items + segment->rows.count;
	unsigned int time_length = put_word(out + 2, time_ns ^ packer->history.time_ns);
	uint8_t *mask_at = out + 3 + time_length;
	uint8_t *end = mask_at + 2;

	packer->history.time_ns = time_ns;
#pragma GCC unroll 16
	for (size_t i = 0; i < ROW_WORDS; i++) {
		if (i >= count || __builtin_expect(words[i] == old[i], true))
			continue;
		mask |= 1 << i;
		*end = put_word(end + 1, words[i] ^ old[i]);
		end += 2 + *end;
		old[i] = words[i];
	}
	tag |= time_length << SLOT_BITS | (mask ? HAS_MASK : 0);
	memcpy(out, &tag, sizeof(tag));
	memcpy(mask_at, &mask, sizeof(mask));
	segment->rows.count += (mask ? end : mask_at) - out;
	return true;
}

static inline uint64_t pair(uint32_t low, uint32_t high)
{
	return low | (uint64_t)high << 32;
}

static inline __attribute__((always_inline)) bool pack_head(struct packer *packer,
							    const struct event *event,
							    const struct chain *chain,
							    uint64_t *words)
{
	size_t frames = chain->user_count + chain->kernel_count;
	uint32_t user, kernel;

	if (!find_blob(packer, chain->user_id, chain->user, chain->user_count * 8UL, &user) ||
	    !find_blob(packer, 0, chain->kernel, chain->kernel_count * 8UL, &kernel))
		return false;
	packer->segment->file_bytes += frames ? (frames + 2) * sizeof(uint64_t) : 0;
	words[WORD_KIND] = pair(event->kind | chain->state << 8 |
					chain->leaf_is_exact * STACK_LEAF_IS_EXACT << 8,
				event->cpu);
	words[WORD_TASK] = pair(event->pid, event->tid);
	words[WORD_BLOBS] = pair(user, kernel);
	return true;
}

/* `fixed_bytes` are those of the call's RAW. */
static inline bool pack_details(struct packer *packer, struct details details, size_t fixed_bytes,
				uint32_t *index)
{
	const size_t sample_bytes = 7 * sizeof(uint64_t);

	packer->segment->file_bytes +=
		sample_bytes + align_up(sizeof(uint32_t) + fixed_bytes + details.bytes, 8);
	return find_blob(packer, 0, details.items, details.bytes, index);
}

static inline uint64_t call_key(const struct event *entry)
{
	return entry->chain.user_id + ((uint64_t)entry->enter.syscall.number << 8);
}

static bool pack_enter(struct packer *packer, const struct event *event)
{
	uint64_t words[ROW_WORDS];
	uint32_t details;

	if (!pack_head(packer, event, &event->chain, words) ||
	    !pack_details(packer, event->enter.details, sizeof(struct raw_enter), &details))
		return false;
	memcpy(words + HEAD_WORDS, &event->enter, sizeof(event->enter));
	words[WORD_OF(enter_event, start_ns)] = event->time_ns - event->enter.start_ns;
	words[WORD_OF(enter_event, details.items)] = 0;
	words[WORD_OF(enter_event, details.bytes)] = details;
	return put_row(packer, call_key(event), event->time_ns, words, ENTER_WORDS);
}

static bool pack_exit(struct packer *packer, const struct event *event)
{
	uint64_t key = event->exit.entry ? call_key(event->exit.entry) : 0;
	uint64_t words[ROW_WORDS];
	uint32_t details;

	if (!pack_head(packer, event, &no_chain, words) ||
	    !pack_details(packer, event->exit.details, sizeof(struct raw_exit), &details))
		return false;
	memcpy(words + HEAD_WORDS, &event->exit, sizeof(event->exit));
	words[WORD_OF(exit_event, end_ns)] = event->time_ns - event->exit.end_ns;
	words[WORD_OF(exit_event, details.items)] = 0;
	words[WORD_OF(exit_event, details.bytes)] = details;
	words[WORD_OF(exit_event, entry)] = 0;
	return put_row(packer, key + EVENT_EXIT, event->time_ns, words, EXIT_WORDS);
}

static __attribute__((noinline)) bool pack_records(struct packer *packer, const struct event *event)
{
	const struct chain *chain = is_thread_event(event) ? &event->chain : &no_chain;
	uint64_t *words = packer->words;
	struct event without_frames = *event;
	uint64_t key = event->kind;

	without_frames.chain = no_chain;

	uint8_t *end = encode_event((uint8_t *)(words + HEAD_WORDS), &without_frames, packer->abi,
				    &(struct thread_memory){});
	size_t count = (end - (uint8_t *)words) / sizeof(*words);

	if (count == HEAD_WORDS)
		return true;
	if (!pack_head(packer, event, chain, words) ||
	    !vec_reserve(&packer->segment->rows, (count / ROW_WORDS + 1) * MAX_ROW_BYTES))
		return false;
	if (event->kind == EVENT_MMAP)
		key += hash_bytes(event->mmap.module.path, strlen(event->mmap.module.path));
	else if (event->kind != EVENT_SAMPLE)
		key += chain->user_id;
	words[WORD_KIND] |= count << 16;
	packer->segment->file_bytes += (count - HEAD_WORDS) * sizeof(*words);
	for (size_t done = 0; done < count; done += ROW_WORDS)
		put_row(packer, key + (done << 32), event->time_ns, words + done, count - done);
	return true;
}

bool packer_add(struct packer *packer, const struct event *event)
{
	if (event->kind == EVENT_ENTER)
		return pack_enter(packer, event);
	return event->kind == EVENT_EXIT ? pack_exit(packer, event) : pack_records(packer, event);
}

/* ---- Unpacking ---- */

struct segment_reader {
	const struct segment *segment;
	const struct sink *sink;
	enum abi abi;
	const uint8_t *in;
	struct perf_metadata metadata;
	struct decode_space space;
	struct history history;
	uint64_t words[MAX_WORDS];
};

/* Rows are followed by 8 bytes of room. */
static inline uint64_t take_number(const uint8_t **in, size_t bytes)
{
	uint64_t value;

	memcpy(&value, *in, sizeof(value));
	*in += bytes;
	return value & UINT64_MAX >> (64 - 8 * bytes);
}

static inline const uint64_t *take_row(struct segment_reader *reader)
{
	const uint8_t *in = reader->in;
	uint16_t tag = take_number(&in, 2);
	uint64_t *row = reader->history.rows[tag % SLOTS];

	reader->history.time_ns ^= take_number(&in, (tag >> SLOT_BITS) % 8 + 1);
	for (unsigned int mask = tag & HAS_MASK ? take_number(&in, 2) : 0; mask; mask &= mask - 1)
		row[__builtin_ctz(mask)] ^= take_number(&in, take_number(&in, 1) + 1);
	reader->in = in;
	return row;
}

static inline struct details unpack_details(const struct segment *segment, uint64_t index)
{
	const uint64_t *blob = &segment->blobs.items[index];

	return (struct details){ (const char *)(blob + 1), *blob };
}

static inline void unpack_chain(const struct segment *segment, const uint64_t *words,
				struct chain *chain)
{
	const uint64_t *user = &segment->blobs.items[(uint32_t)words[WORD_BLOBS]];
	const uint64_t *kernel = &segment->blobs.items[words[WORD_BLOBS] >> 32];

	*chain = (struct chain){ .kernel = kernel + 1,
				 .user = user + 1,
				 .kernel_count = *kernel / sizeof(*kernel),
				 .user_count = *user / sizeof(*user),
				 .state = words[WORD_KIND] >> 8 & STACK_STATE_MASK,
				 .leaf_is_exact = words[WORD_KIND] >> 8 & STACK_LEAF_IS_EXACT,
				 .user_id = *user ? (uintptr_t)user : 0 };
}

/* Has the results of the functions in decode.h. */
static int decode_record(struct segment_reader *reader, const uint64_t **at, struct event *event,
			 struct cb_error *err)
{
	struct perf_event_header header;
	struct perf_sample sample;

	memcpy(&header, *at, sizeof(header));

	struct perf_record record = {
		.type = header.type,
		.misc = header.misc,
		.bytes = (const uint8_t *)*at,
		.size = header.size,
		.body = cursor_over(*at + 1, header.size - sizeof(header), 0, false),
	};

	*at += header.size / sizeof(**at);
	if (header.type != PERF_RECORD_SAMPLE)
		return task_record_event(header.type, header.misc, &record.body, event);
	TRY(sample_parse(&reader->metadata, &record, &sample, err));
	return decode_own_sample(sample.attr->index, reader->abi, &record, &sample, &reader->space,
				 event, err);
}

/* Of an event's records, one gives the event and any others are there for perf. */
static int unpack_records(struct segment_reader *reader, const uint64_t *row, struct event *event,
			  struct cb_error *err)
{
	size_t count = (uint16_t)(row[WORD_KIND] >> 16);
	int rc = 0;

	for (size_t done = 0; done < count; done += ROW_WORDS)
		memcpy(reader->words + done, done ? take_row(reader) : row,
		       ROW_WORDS * sizeof(*row));
	for (const uint64_t *at = reader->words + HEAD_WORDS;
	     rc == 0 && at < reader->words + count;)
		rc = decode_record(reader, &at, event, err);
	unpack_chain(reader->segment, reader->words, &event->chain);
	return rc > 0 ? sink_write(reader->sink, event, err) : rc;
}

static inline int unpack_event(struct segment_reader *reader, struct event *event,
			       struct cb_error *err)
{
	const struct segment *segment = reader->segment;
	const uint64_t *row = take_row(reader);

	event->kind = (uint8_t)row[WORD_KIND];
	event->cpu = row[WORD_KIND] >> 32;
	event->pid = row[WORD_TASK];
	event->tid = row[WORD_TASK] >> 32;
	event->time_ns = reader->history.time_ns;
	if (event->kind == EVENT_ENTER) {
		memcpy(&event->enter, row + HEAD_WORDS, sizeof(event->enter));
		event->enter.start_ns = event->time_ns - row[WORD_OF(enter_event, start_ns)];
		event->enter.details =
			unpack_details(segment, row[WORD_OF(enter_event, details.bytes)]);
	} else if (event->kind == EVENT_EXIT) {
		memcpy(&event->exit, row + HEAD_WORDS, sizeof(event->exit));
		event->exit.end_ns = event->time_ns - row[WORD_OF(exit_event, end_ns)];
		event->exit.details =
			unpack_details(segment, row[WORD_OF(exit_event, details.bytes)]);
	} else {
		return unpack_records(reader, row, event, err);
	}
	unpack_chain(segment, row, &event->chain);
	return sink_write(reader->sink, event, err);
}

int segment_unpack(const struct segment *segment, const struct stream_info *info,
		   const struct sink *sink, struct cb_error *err)
{
	scoped(free) struct segment_reader *reader = calloc(1, sizeof(*reader));
	struct event event = {};

	if (!reader)
		return error_no_memory(err);
	reader->segment = segment;
	reader->sink = sink;
	reader->abi = info->abi;
	reader->in = segment->rows.items;

	int rc = schema_describe(&reader->metadata, info, false, err);

	while (rc == 0 && (size_t)(reader->in - segment->rows.items) < segment->rows.count)
		rc = unpack_event(reader, &event, err);
	metadata_deinit(&reader->metadata);
	return rc;
}
