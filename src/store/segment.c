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
#define MAX_BODY_WORDS (2 * PERF_RECORD_MAX_BYTES / sizeof(uint64_t))

/* The first words of an event. The body follows: its entry, its exit or its records. */
struct head {
	uint8_t kind;
	uint8_t stack_state;
	uint16_t body_words; /* of its records */
	uint32_t cpu : 31;
	uint32_t leaf_is_exact : 1;
	uint32_t pid;
	uint32_t tid;
	uint32_t user_blob; /* an index into the blobs; 0 for none */
	uint32_t kernel_blob;
};

/* In a call's `details`, the index of a blob takes the place of the size. */
struct packed_event {
	struct head head;
	union {
		struct enter_event enter;
		struct exit_event exit;
		uint64_t records[MAX_BODY_WORDS + ROW_WORDS];
	};
};

#define ENTER_WORDS (WORDS_OF(struct head) + WORDS_OF(struct enter_event))
#define EXIT_WORDS (WORDS_OF(struct head) + WORDS_OF(struct exit_event))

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
	struct packed_event event;
};

struct segment *segment_copy(const struct segment *segment)
{
	struct segment *copy = malloc(sizeof(*copy));

	if (!copy)
		return NULL;
	*copy = (struct segment){ 1, segment->start_ns, segment->has_opening,
				  segment->opening_events, segment->file_bytes };
	if (vec_append(&copy->rows, segment->rows.items, segment->rows.count) &&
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

static inline uint64_t top_bits(uint64_t key, int bits)
{
	return key * 0x9e3779b97f4a7c15 >> (64 - bits);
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
static inline bool find_blob(struct packer *packer, uint64_t id, const void *bytes, size_t size,
			     uint32_t *index)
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

static inline __attribute__((always_inline)) uint8_t *put_row(uint8_t *out, struct history *history,
							      uint16_t slot, uint64_t time_ns,
							      const uint8_t *words, size_t count)
{
	uint64_t *old = history->rows[slot];
	unsigned int time_length = put_word(out + 2, time_ns ^ history->time_ns);
	uint8_t *mask_at = out + 3 + time_length;
	uint8_t *end = mask_at + 2;
	uint16_t mask = 0;

	history->time_ns = time_ns;
#pragma GCC unroll 16
	for (size_t i = 0; i < count; i++) {
		uint64_t word;

		memcpy(&word, words + i * sizeof(word), sizeof(word));
		if (word == old[i])
			continue;
		mask |= 1 << i;
		*end = put_word(end + 1, word ^ old[i]);
		end += 2 + *end;
		old[i] = word;
	}
	slot |= time_length << SLOT_BITS | (mask ? HAS_MASK : 0);
	memcpy(out, &slot, sizeof(slot));
	memcpy(mask_at, &mask, sizeof(mask));
	return mask ? end : mask_at;
}

/* Stores the first words of `packer->event`. Events with one `key` should be much alike. */
static inline __attribute__((always_inline)) bool put_rows(struct packer *packer, uint64_t key,
							   uint64_t time_ns, size_t count)
{
	struct segment *segment = packer->segment;
	uint64_t slot = top_bits(key, SLOT_BITS);

	if (!vec_reserve(&segment->rows, (count / ROW_WORDS + 1) * MAX_ROW_BYTES))
		return false;

	uint8_t *end = segment->rows.items + segment->rows.count;

	for (size_t done = 0; done < count; done += ROW_WORDS)
		end = put_row(end, &packer->history, slot++ % SLOTS, time_ns,
			      (const uint8_t *)&packer->event + done * sizeof(uint64_t),
			      min_u64(count - done, ROW_WORDS));
	segment->rows.count = end - segment->rows.items;
	return true;
}

/* `fixed_bytes` are those of the call's RAW. */
static inline bool pack_details(struct packer *packer, struct details given, size_t fixed_bytes,
				struct details *packed)
{
	const size_t sample_bytes = 7 * sizeof(uint64_t);
	uint32_t index;

	if (!find_blob(packer, 0, given.items, given.bytes, &index))
		return false;
	memset(packed, 0, sizeof(*packed));
	packed->bytes = index;
	packer->segment->file_bytes +=
		sample_bytes + align_up(sizeof(uint32_t) + fixed_bytes + given.bytes, 8);
	return true;
}

static inline uint64_t call_key(const struct event *entry)
{
	return entry->chain.user_id + ((uint64_t)entry->enter.syscall.number << 8);
}

static bool pack_enter(struct packer *packer, const struct event *event)
{
	struct enter_event *enter = &packer->event.enter;

	*enter = event->enter;
	enter->start_ns = event->time_ns - event->enter.start_ns;
	return pack_details(packer, event->enter.details, sizeof(struct raw_enter),
			    &enter->details) &&
	       put_rows(packer, call_key(event), event->time_ns, ENTER_WORDS);
}

static bool pack_exit(struct packer *packer, const struct event *event)
{
	struct exit_event *exit = &packer->event.exit;
	uint64_t key = event->exit.entry ? call_key(event->exit.entry) : 0;

	*exit = event->exit;
	exit->end_ns = event->time_ns - event->exit.end_ns;
	exit->entry = NULL;
	return pack_details(packer, event->exit.details, sizeof(struct raw_exit), &exit->details) &&
	       put_rows(packer, key + EVENT_EXIT, event->time_ns, EXIT_WORDS);
}

static bool pack_records(struct packer *packer, const struct event *event)
{
	uint8_t *records = (uint8_t *)packer->event.records;
	struct event without_frames = *event;
	uint64_t key = event->kind;

	without_frames.chain.user_count = without_frames.chain.kernel_count = 0;

	size_t size =
		encode_event(records, &without_frames, packer->abi, &(struct thread_memory){}) -
		records;

	if (event->kind == EVENT_MMAP)
		key += hash_bytes(event->mmap.module.path, strlen(event->mmap.module.path));
	else if (event->kind != EVENT_SAMPLE)
		key += event->chain.user_id;
	packer->event.head.body_words = size / sizeof(uint64_t);
	packer->segment->file_bytes += size;
	return !size || put_rows(packer, key, event->time_ns,
				 WORDS_OF(struct head) + size / sizeof(uint64_t));
}

bool packer_add(struct packer *packer, const struct event *event)
{
	static const struct chain none;
	const struct chain *chain = is_thread_event(event) ? &event->chain : &none;
	struct head head = { event->kind,	   chain->state, 0,	    event->cpu,
			     chain->leaf_is_exact, event->pid,	 event->tid };
	size_t frames = chain->user_count + chain->kernel_count;

	if (frames) {
		if (!find_blob(packer, chain->user_id, chain->user, chain->user_count * 8UL,
			       &head.user_blob) ||
		    !find_blob(packer, 0, chain->kernel, chain->kernel_count * 8UL,
			       &head.kernel_blob))
			return false;
		packer->segment->file_bytes += (frames + 2) * sizeof(uint64_t);
	}
	packer->event.head = head;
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
	struct packed_event event;
};

static inline uint64_t take_number(struct segment_reader *reader, size_t bytes)
{
	uint64_t value = 0;

	for (size_t i = 0; i < bytes; i++)
		value |= (uint64_t)*reader->in++ << 8 * i;
	return value;
}

static void take_row(struct segment_reader *reader, size_t first_word)
{
	uint16_t tag = take_number(reader, 2);
	uint64_t *row = reader->history.rows[tag % SLOTS];

	reader->history.time_ns ^= take_number(reader, (tag >> SLOT_BITS) % 8 + 1);
	for (unsigned int mask = tag & HAS_MASK ? take_number(reader, 2) : 0; mask;
	     mask &= mask - 1)
		row[__builtin_ctz(mask)] ^= take_number(reader, take_number(reader, 1) + 1);
	memcpy((uint8_t *)&reader->event + first_word * sizeof(*row), row,
	       ROW_WORDS * sizeof(*row));
}

static struct details unpack_details(const struct segment *segment, struct details packed)
{
	const uint64_t *blob = &segment->blobs.items[packed.bytes];

	return (struct details){ (const char *)(blob + 1), *blob };
}

/* Puts back what the head holds. */
static int send(struct segment_reader *reader, struct event *event, struct cb_error *err)
{
	const struct head *head = &reader->event.head;
	const uint64_t *user = &reader->segment->blobs.items[head->user_blob];
	const uint64_t *kernel = &reader->segment->blobs.items[head->kernel_blob];

	event->chain = (struct chain){ .kernel = kernel + 1,
				       .user = user + 1,
				       .kernel_count = *kernel / sizeof(*kernel),
				       .user_count = *user / sizeof(*user),
				       .state = head->stack_state,
				       .leaf_is_exact = head->leaf_is_exact,
				       .user_id = head->user_blob ? (uintptr_t)user : 0 };
	return sink_write(reader->sink, event, err);
}

/* Of an event's records, one gives the event and any others are there for perf. */
static int send_records(struct segment_reader *reader, struct event *event, struct cb_error *err)
{
	const uint64_t *at = reader->event.records;

	for (const uint64_t *end = at + reader->event.head.body_words; at < end;) {
		struct perf_event_header header;

		memcpy(&header, at, sizeof(header));

		struct perf_record record = {
			.type = header.type,
			.misc = header.misc,
			.bytes = (const uint8_t *)at,
			.size = header.size,
			.body = cursor_over(at + 1, header.size - sizeof(header), 0, false),
		};
		struct perf_sample sample;
		int rc = header.type != PERF_RECORD_SAMPLE
				 ? task_record_event(header.type, header.misc, &record.body, event)
				 : sample_parse(&reader->metadata, &record, &sample, err)
					   ?: decode_own_sample(sample.attr->index, reader->abi, &record, &sample,
								&reader->space, event, err);

		if (rc)
			return rc < 0 ? rc : send(reader, event, err);
		at += header.size / sizeof(*at);
	}
	return 0;
}

static int unpack_event(struct segment_reader *reader, struct cb_error *err)
{
	const struct packed_event *packed = &reader->event;
	const struct head *head = &packed->head;

	take_row(reader, 0);

	struct event event = { head->kind, head->cpu, head->pid, head->tid,
			       reader->history.time_ns };
	size_t words = head->kind == EVENT_ENTER  ? ENTER_WORDS
		       : head->kind == EVENT_EXIT ? EXIT_WORDS
						  : WORDS_OF(struct head) + head->body_words;

	for (size_t done = ROW_WORDS; done < words; done += ROW_WORDS)
		take_row(reader, done);
	if (head->kind == EVENT_ENTER) {
		event.enter = packed->enter;
		event.enter.start_ns = event.time_ns - packed->enter.start_ns;
		event.enter.details = unpack_details(reader->segment, packed->enter.details);
	} else if (head->kind == EVENT_EXIT) {
		event.exit = packed->exit;
		event.exit.end_ns = event.time_ns - packed->exit.end_ns;
		event.exit.details = unpack_details(reader->segment, packed->exit.details);
	} else {
		return send_records(reader, &event, err);
	}
	return send(reader, &event, err);
}

int segment_unpack(const struct segment *segment, const struct stream_info *info,
		   const struct sink *sink, struct cb_error *err)
{
	scoped(free) struct segment_reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return error_no_memory(err);
	reader->segment = segment;
	reader->sink = sink;
	reader->abi = info->abi;
	reader->in = segment->rows.items;

	int rc = schema_describe(&reader->metadata, info, false, err);

	while (rc == 0 && (size_t)(reader->in - segment->rows.items) < segment->rows.count)
		rc = unpack_event(reader, err);
	metadata_deinit(&reader->metadata);
	return rc;
}
