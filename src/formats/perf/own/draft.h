/* The steps of writing one of our records: its header, its chain, and the fields and text of RAW.
 */
#pragma once

#include <limits.h>

#include "base/numbers.h"
#include "formats/perf/own/schema.h"

/* What a record has left for text beside the longest chain, its fixed fields and a path. */
#define MAX_TEXT_BYTES (54 * KIB)

/* A sample being written: its chain is done, and its RAW grows. */
struct draft {
	struct perf_event_header *header;
	uint8_t *raw;
	uint8_t *end;
};

static inline uint64_t pair(uint32_t first, uint32_t second)
{
	return first | (uint64_t)second << 32;
}

static inline uint64_t leaf_of(const struct chain *chain)
{
	return chain->kernel_count ? chain->kernel[0] : chain->user_count ? chain->user[0] : 0;
}

static inline uint8_t stack_field(const struct chain *chain)
{
	return (chain->state & STACK_STATE_MASK) | (chain->leaf_is_exact ? STACK_LEAF_IS_EXACT : 0);
}

static inline struct raw_common common_fields(enum own_event own, const struct event *event)
{
	return (struct raw_common){ .type = OWN_FORMAT_ID(own), .pid = event->tid };
}

static inline struct draft start_sample(uint8_t *out, const struct event *event, uint64_t id,
					uint64_t ip, uint64_t period)
{
	struct perf_event_header *header = (void *)out;
	uint64_t *words = (void *)out;

	*header = (struct perf_event_header){ .type = PERF_RECORD_SAMPLE,
					      .misc = event->chain.kernel_count
							      ? PERF_RECORD_MISC_KERNEL
							      : PERF_RECORD_MISC_USER };
	words[1] = id;
	words[2] = ip;
	words[3] = pair(event->pid, event->tid);
	words[4] = event->time_ns;
	words[5] = event->cpu;
	words[6] = period;
	return (struct draft){ .header = header, .end = (uint8_t *)&words[7] };
}

static inline uint64_t *put_frames(uint64_t *out, uint64_t context, const uint64_t *frames,
				   size_t count)
{
	if (!count)
		return out;
	*out++ = context;
	memcpy(out, frames, count * sizeof(*frames));
	return out + count;
}

static inline struct draft start_chain_sample(uint8_t *out, const struct event *event, uint64_t id,
					      uint64_t period)
{
	const struct chain *chain = &event->chain;
	struct draft draft = start_sample(out, event, id, leaf_of(chain), period);
	uint64_t *count = (void *)draft.end;
	uint64_t *end = put_frames(count + 1, PERF_CONTEXT_KERNEL, chain->kernel,
				   min_u64(chain->kernel_count, MAX_KERNEL_FRAMES));

	end = put_frames(end, PERF_CONTEXT_USER, chain->user,
			 min_u64(chain->user_count, MAX_USER_FRAMES));
	*count = end - count - 1;
	draft.end = (uint8_t *)end;
	return draft;
}

/* Bookkeeping has no address and no weight, so it adds nothing to a viewer's profile. */
static inline struct draft start_bookkeeping(uint8_t *out, const struct event *event,
					     enum own_event own)
{
	return start_sample(out, event, OWN_SAMPLE_ID(own), 0, 0);
}

/* Leaves room for RAW's size and fixed fields, which end_raw() fills in. */
static inline void start_raw(struct draft *draft, size_t fixed_bytes)
{
	draft->raw = draft->end + sizeof(uint32_t);
	draft->end = draft->raw + fixed_bytes;
}

static inline struct data_loc put_bytes(struct draft *draft, const void *bytes, size_t size)
{
	if (!size)
		return (struct data_loc){};

	struct data_loc loc = { .offset = draft->end - draft->raw, .size = size };

	draft->end = mempcpy(draft->end, bytes, size);
	return loc;
}

static inline struct data_loc put_text(struct draft *draft, const char *text, size_t max_length)
{
	struct data_loc loc = put_bytes(draft, text, strnlen(text, max_length) + 1);

	draft->end[-1] = '\0';
	return loc;
}

/* Strings that each end in a NUL. */
static inline struct data_loc put_strings(struct draft *draft, const char *strings, size_t size)
{
	struct data_loc loc = put_bytes(draft, strings, min_u64(size, MAX_TEXT_BYTES));

	if (size)
		draft->end[-1] = '\0';
	return loc;
}

static inline struct data_loc put_details(struct draft *draft, struct details details)
{
	struct data_loc loc = put_strings(draft, details.items, details.bytes);

	if (loc.size < details.bytes) {
		uint8_t *first = draft->raw + loc.offset;
		uint8_t *before_last = memrchr(first, '\0', loc.size - 1);
		uint8_t *last = before_last ? before_last + 1 : first;

		if (last[0] && last[1])
			last[1] = '~';
	}
	return loc;
}

/* Pads a record to 8 bytes. */
static inline uint8_t *pad(uint8_t *end)
{
	memset(end, 0, 8);
	return end + (-(uintptr_t)end & 7);
}

static inline uint8_t *end_record(struct perf_event_header *header, uint8_t *end)
{
	header->size = end - (uint8_t *)header;
	return end;
}

static inline uint8_t *end_raw(struct draft *draft, const void *fixed, size_t fixed_bytes)
{
	uint8_t *end = pad(draft->end);
	uint32_t size = end - draft->raw;

	memcpy(draft->raw - sizeof(size), &size, sizeof(size));
	memcpy(draft->raw, fixed, fixed_bytes);
	return end_record(draft->header, end);
}

/* A record other than a sample: fixed words, perhaps a text, and the trailer that dates it. */
static inline uint8_t *put_record(uint8_t *out, const struct event *event, uint32_t type,
				  uint16_t misc, const uint64_t *words, size_t word_count,
				  const char *text)
{
	struct perf_event_header *header = (void *)out;
	const uint64_t trailer[] = { pair(event->pid, event->tid), event->time_ns, event->cpu,
				     OWN_SAMPLE_ID(OWN_CPU_CLOCK) };
	uint8_t *end = out + sizeof(*header);

	*header = (struct perf_event_header){ .type = type, .misc = misc };
	if (word_count)
		end = mempcpy(end, words, word_count * sizeof(*words));
	if (text) {
		end = mempcpy(end, text, strnlen(text, PATH_MAX - 1));
		*end++ = '\0';
		end = pad(end);
	}
	return end_record(header, mempcpy(end, trailer, sizeof(trailer)));
}
