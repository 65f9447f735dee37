#include "formats/optick/parse.h"

#include <inttypes.h>

#define ZLIB_CONST
#include <zlib.h>

#include "base/numbers.h"
#include "base/scoped.h"
#include "formats/optick/responses.h"

#define HEADER_BYTES 8
#define OLDEST_PROTOCOL 24

bool optick_matches(const void *bytes, size_t size)
{
	struct cursor in = cursor_over(bytes, size, 0, false);

	return cursor_u32(&in) == OPTICK_MAGIC;
}

/* Brofiler has no magic number, so this goes by the head of the first response. */
bool brofiler_matches(const void *bytes, size_t size)
{
	struct cursor in = cursor_over(bytes, size, 0, false);
	uint32_t protocol = cursor_u32(&in);

	cursor_u32(&in);
	return protocol == BROFILER_PROTOCOL && cursor_u32(&in) <= BROFILER_LAST_TYPE &&
	       !in.missing_bytes;
}

static void cleanup_inflate(z_stream *stream)
{
	inflateEnd(stream);
}

/* Replaces `in` by its contents. What precedes any damage is kept. */
static int inflate_rest(struct optick_capture *capture, struct cursor *in, struct cb_error *err)
{
	scoped(inflate) z_stream stream = { .next_in = in->bytes + in->position,
					    .avail_in = cursor_left(in) };
	int status = inflateInit2(&stream, MAX_WBITS + 32); /* gzip or zlib */

	while (status == Z_OK) {
		if (capture->inflated.count > OPTICK_MAX_BYTES)
			return error_set(err, -EFBIG, "the capture inflates to more than 4 GB");
		if (!vec_reserve(&capture->inflated, 64 * KIB))
			return error_no_memory(err);
		stream.next_out = capture->inflated.items + capture->inflated.count;
		stream.avail_out = 64 * KIB;
		status = inflate(&stream, Z_NO_FLUSH);
		capture->inflated.count = stream.total_out;
	}
	if (status != Z_STREAM_END)
		error_format(&capture->warning, "compressed data at offset %#lx: %s",
			     HEADER_BYTES + stream.total_in, stream.msg ?: "it ends early");
	*in = cursor_over(capture->inflated.items, capture->inflated.count, HEADER_BYTES, false);
	return 0;
}

static int read_response(struct optick_capture *capture, struct cursor *in, struct cb_error *err)
{
	struct optick_response response = { .offset = cursor_offset(in) };

	response.protocol = cursor_u32(in);
	response.size = cursor_u32(in);
	response.type = capture->is_brofiler ? cursor_u32(in) : cursor_u16(in);

	uint16_t application = capture->is_brofiler ? 0 : cursor_u16(in);
	struct cursor payload = cursor_split(in, response.size);

	if (in->missing_bytes)
		return error_set(err, -EBADMSG,
				 "response at offset %#" PRIx64 " ends %" PRIu64 " bytes early",
				 response.offset, in->missing_bytes);
	if (capture->is_brofiler && response.protocol != BROFILER_PROTOCOL)
		return error_set(err, -ENOTSUP,
				 "response at offset %#" PRIx64 " has protocol %" PRIu32
				 "; Brofiler's %d is supported",
				 response.offset, response.protocol, BROFILER_PROTOCOL);
	if (!capture->is_brofiler &&
	    (response.protocol < OLDEST_PROTOCOL || application != OPTICK_APPLICATION))
		return error_set(err, -ENOTSUP,
				 "response at offset %#" PRIx64 " has protocol %" PRIu32
				 " of application %#x; Optick's %d and later are supported",
				 response.offset, response.protocol, application, OLDEST_PROTOCOL);
	if (!vec_push(&capture->responses, response))
		return error_no_memory(err);
	return optick_decode_response(capture, &response, &payload, err);
}

/* A scope comes before those that it holds. */
static int compare_entries(const void *left, const void *right)
{
	const struct optick_entry *a = left, *b = right;

	return compare_u64(a->start_ns, b->start_ns) ?: compare_u64(b->end_ns, a->end_ns);
}

/* A switch comes before a wake-up of the same time, which has no frames. */
static int compare_stacks(const void *left, const void *right)
{
	const struct optick_stack *a = left, *b = right;

	return compare_u64(a->time_ns, b->time_ns) ?: compare_u64(b->depth, a->depth);
}

static void sort(struct optick_capture *capture)
{
	vec_sort(&capture->modules, compare_leading_u64);
	vec_for_each(thread, &capture->threads) {
		vec_sort(&thread->scopes, compare_entries);
		vec_sort(&thread->calls, compare_leading_u64);
		vec_sort(&thread->stacks.list, compare_stacks);
		vec_sort(&thread->switch_stacks.list, compare_stacks);
	}
}

/* A call of Brofiler's belongs to the thread whose stack has exactly its time. */
static bool place_brofiler_calls(struct optick_capture *capture)
{
	vec_for_each(thread, &capture->threads) {
		vec_for_each(stack, &thread->stacks.list) {
			uint64_t ns = stack->time_ns;
			struct brofiler_call *call =
				intern_find(&capture->brofiler_calls, &ns, sizeof(ns));

			if (!call || optick_call_starting(thread, ns))
				continue;
			call->has_thread = true;
			if (!vec_push(&thread->calls,
				      (struct optick_call){ { ns, ns, OPTICK_NONE }, call->id }))
				return false;
		}
	}
	intern_for_each(struct brofiler_call, call, &capture->brofiler_calls)
		capture->calls_without_thread += !call->has_thread;
	return true;
}

/* Optick does not store its timer's rate. The usual gap between a thread's samples shows it. */
static int measure_sample_rate(struct optick_capture *capture, struct cb_error *err)
{
	scoped(vec) VEC(uint64_t) gaps = {};

	if (*optick_fact(capture, OPTICK_KEY_WRITER)) {
		capture->sample_hz = strtoul(optick_fact(capture, OPTICK_KEY_SAMPLE_HZ), NULL, 10);
		return 0;
	}
	vec_for_each(thread, &capture->threads) {
		uint64_t last_ns = UINT64_MAX;

		vec_for_each(stack, &thread->stacks.list) {
			if (optick_call_starting(thread, stack->time_ns))
				continue;
			if (stack->time_ns > last_ns && !vec_push(&gaps, stack->time_ns - last_ns))
				return error_no_memory(err);
			last_ns = stack->time_ns;
		}
	}
	vec_sort(&gaps, compare_leading_u64);
	capture->sample_hz = gaps.count ? NS_PER_S / gaps.items[gaps.count / 2] : 0;
	return 0;
}

static int read_header(struct optick_capture *capture, struct cursor *in, struct cb_error *err)
{
	cursor_u32(in);
	cursor_u16(in);
	capture->compression = cursor_u16(in);
	TRY(cursor_check(in, "Optick header", err));
	if (capture->compression > OPTICK_ZLIB)
		return error_set(err, -ENOTSUP, "unknown compression %u at offset 0x6",
				 capture->compression);
	return capture->compression == OPTICK_PLAIN ? 0 : inflate_rest(capture, in, err);
}

int optick_parse(struct optick_capture *capture, const void *bytes, size_t size,
		 struct cb_error *err)
{
	struct cursor in = cursor_over(bytes, size, 0, false);
	int rc = 0;

	*capture = (struct optick_capture){ .is_brofiler = brofiler_matches(bytes, size),
					    .symbols.value_size = sizeof(struct source_location),
					    .brofiler_calls.value_size =
						    sizeof(struct brofiler_call) };
	if (size >= OPTICK_MAX_BYTES)
		return error_set(err, -EFBIG, "the capture is larger than 4 GB");
	if (!capture->is_brofiler)
		TRY(read_header(capture, &in, err));
	while (rc == 0 && cursor_left(&in))
		rc = read_response(capture, &in, err);
	if (rc == -ENOMEM || (rc < 0 && !capture->ticks_per_s))
		return rc;
	if (rc < 0 && !*capture->warning.message)
		capture->warning = *err;
	if (!capture->ticks_per_s)
		return error_set(err, -EBADMSG, "%s",
				 *capture->warning.message
					 ? capture->warning.message
					 : "the capture has no description board");
	sort(capture);
	if (capture->is_brofiler && !place_brofiler_calls(capture))
		return error_no_memory(err);
	return measure_sample_rate(capture, err);
}
