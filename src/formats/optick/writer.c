#include <inttypes.h>

#include "base/numbers.h"
#include "formats/optick/encoder.h"
#include "syscalls/addresses.h"
#include "syscalls/syscalls.h"
#include "syscalls/table.h"

#define BOARD_ID 1
#define FRAME_NS (100 * NS_PER_MS)
#define FRAME_CALLS 1000
#define ATTACHMENT_OTHER 2
#define SHOW_NAME_AS_IS 1

/* A stretch of one thread's calls. Optick lists the frames of one thread and draws them all. */
struct call_frame {
	uint32_t thread_index;
	const struct call *calls;
	size_t count;
	uint64_t start_ns;
	uint64_t end_ns;
};

struct writing {
	struct optick_encoder to;
	VEC(struct call_frame) frames;
	uint32_t main_thread; /* the one with the most calls */
	const struct call_frame *frame;
	uint32_t thread_index;
};

static void destroy_writing(struct writing *writing)
{
	vec_deinit(&writing->frames);
	vec_deinit(&writing->to.tids);
	vec_deinit(&writing->to.used_frames);
	vec_deinit(&writing->to.runs);
	vec_deinit(&writing->to.addresses);
	intern_deinit(&writing->to.syscalls);
	intern_deinit(&writing->to.modules);
	free(writing);
}

DEFINE_SCOPED(writing, struct writing *, destroy_writing)

void optick_put_slowly(struct optick_encoder *to, const void *bytes, size_t size)
{
	gzwrite(to->out, to->chunk, to->chunk_bytes);
	gzwrite(to->out, bytes, size);
	to->chunk_bytes = 0;
}

static void put_zeroes(struct optick_encoder *to, int words)
{
	while (words--)
		optick_put32(to, 0);
}

static void put_entry(struct optick_encoder *to, const struct call *call)
{
	uint64_t id = optick_syscall_id(call->syscall);

	optick_put64(to, call->start_ns);
	optick_put64(to, call->end_ns);
	optick_put32(to,
		     OPTICK_CALL_TAGS + intern_index(intern_find(&to->syscalls, &id, sizeof(id))));
}

static void put_summary(struct writing *writing)
{
	struct optick_encoder *to = &writing->to;
	const struct stream_info *info = to->contents->info;
	char abi[16], sample_hz[16], lost[LOSS_KINDS * 24];
	const char *facts[][2] = {
		{ OPTICK_KEY_WRITER, CALLBOARD_VERSION },
		{ OPTICK_KEY_SCOPE, info->scope },
		{ OPTICK_KEY_FILTER, info->filter },
		{ OPTICK_KEY_ABI, abi },
		{ OPTICK_KEY_SAMPLE_HZ, sample_hz },
		{ OPTICK_KEY_VERIFIED, info->format_version ? "yes" : "" },
		{ OPTICK_KEY_LOST, lost },
	};

	snprintf(abi, sizeof(abi), "%d", info->abi);
	snprintf(sample_hz, sizeof(sample_hz), "%" PRIu32, info->sample_hz);
	for (int kind = 0, at = 0; kind < LOSS_KINDS; kind++)
		at += snprintf(lost + at, sizeof(lost) - at, "%" PRIu64 " ",
			       to->totals->lost[kind]);
	optick_put32(to, 0); /* frame durations */
	optick_put32(to, ARRAY_SIZE(facts));
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++) {
		optick_put_text(to, facts[i][0]);
		optick_put_text(to, facts[i][1]);
	}
	optick_put32(to, 1);
	optick_put32(to, ATTACHMENT_OTHER);
	optick_put_text(to, OPTICK_SWITCH_STACKS);
	optick_put32(to, sizeof(uint32_t) + optick_stack_words(to, true) * sizeof(uint64_t));
	optick_put_stacks(to, true);
}

static void put_description(struct optick_encoder *to, const char *name)
{
	optick_put_text(to, name);
	put_zeroes(to, 5); /* file, line, filter, colour, budget */
	optick_put(to, &(uint8_t){ SHOW_NAME_AS_IS }, 1);
}

static void put_descriptions(struct optick_encoder *to)
{
	static const char *const slots[] = { "arg0", "arg1", "arg2",   "arg3",
					     "arg4", "arg5", "result", "flags" };
	char name[32];

	optick_put32(to, OPTICK_CALL_TAGS + to->syscalls.values.count);
	for (int tag = 0; tag < TAG_TEXT; tag++)
		put_description(to, slots[tag]);
	for (int tag = TAG_TEXT; tag < OPTICK_CALL_TAGS; tag++) {
		snprintf(name, sizeof(name), "%s %s", slots[(tag - TAG_TEXT) % TAG_FLAGS],
			 tag < TAG_CUT_TEXT ? "is" : "starts with");
		put_description(to, name);
	}
	intern_for_each(struct syscall_id, syscall, &to->syscalls)
		put_description(to, syscall_name(*syscall).text);
}

static void put_board(struct writing *writing)
{
	struct optick_encoder *to = &writing->to;
	const struct correlator *correlator = to->contents->correlator;
	uint32_t cpus = 1;

	optick_put64(to, NS_PER_S);
	put_zeroes(to, 3); /* origin, precision */
	optick_put64(to, to->totals->start_ns);
	optick_put64(to, to->totals->end_ns);
	optick_put32(to, to->totals->threads);
	for (uint32_t i = 0; i < to->totals->threads; i++) {
		optick_put64(to, to->tids.items[i]);
		optick_put32(to, correlator_thread(correlator, i)->process->pid);
		optick_put_text(to, correlator_thread(correlator, i)->comm);
		optick_put32(to, 1); /* depth */
		optick_put32(to, 0); /* priority */
		optick_put32(to, i == writing->main_thread);
	}
	optick_put32(to, 0);	       /* fibers */
	optick_put32(to, OPTICK_NONE); /* no thread is forced to be the main one */
	put_descriptions(to);
	put_zeroes(to, 4);
	optick_put32(to, OPTICK_MODE_EVENTS | OPTICK_MODE_TAGS | OPTICK_MODE_SYSCALLS |
				 (to->totals->samples ? OPTICK_MODE_SAMPLES : 0) |
				 (to->contents->info->has_switches ? OPTICK_MODE_SWITCHES : 0));
	optick_put32(to, to->totals->processes);
	for (uint32_t i = 0; i < to->totals->processes; i++) {
		optick_put32(to, correlator_process(correlator, i)->pid);
		optick_put_text(to, correlator_process(correlator, i)->comm);
		optick_put64(to, i);
	}
	optick_put32(to, 0); /* threads outside the capture */
	optick_put32(to, correlator_thread(correlator, writing->main_thread)->process->pid);
	vec_for_each(change, &to->contents->cpu_changes)
		cpus = max_u64(cpus, change->cpu + 1);
	optick_put32(to, cpus);
}

static void put_frame_list(struct writing *writing)
{
	struct optick_encoder *to = &writing->to;
	uint32_t count = 0;

	vec_for_each(frame, &writing->frames)
		count += frame->thread_index == writing->main_thread;
	optick_put32(to, 1); /* only the CPU's list */
	optick_put32(to, count);
	vec_for_each(frame, &writing->frames) {
		if (frame->thread_index != writing->main_thread)
			continue;
		optick_put64(to, frame->start_ns);
		optick_put64(to, frame->end_ns);
		optick_put32(to, OPTICK_NONE);
		optick_put64(to, to->tids.items[frame->thread_index]);
	}
}

/* Optick draws no SyscallPack, so each call is a scope as well. */
static void put_event_frame(struct writing *writing)
{
	struct optick_encoder *to = &writing->to;
	const struct call_frame *frame = writing->frame;

	optick_put32(to, frame->thread_index);
	optick_put32(to, OPTICK_NONE); /* fiber */
	optick_put64(to, frame->start_ns);
	optick_put64(to, frame->end_ns);
	optick_put32(to, frame->thread_index == writing->main_thread ? 0 : OPTICK_NONE);
	optick_put32(to, 0); /* categories */
	optick_put32(to, frame->count);
	for (size_t i = 0; i < frame->count; i++)
		put_entry(to, &frame->calls[i]);
}

/* These return how many tags a call has, and write them unless `to` is NULL. */
static uint32_t put_number_tags(struct optick_encoder *to, const struct call *call)
{
	uint32_t count = 0;

	for (uint32_t tag = 0; tag < TAG_TEXT; tag++) {
		uint64_t value = tag < SYSCALL_ARGS  ? call->args[tag]
				 : tag == TAG_RESULT ? (uint64_t)call->ret
						     : call->flags;

		if (tag == TAG_RESULT ? call->ending != CALL_RETURNED : !value)
			continue;
		count++;
		if (to) {
			optick_put64(to, call->start_ns);
			optick_put32(to, tag);
			optick_put64(to, value);
		}
	}
	return count;
}

static uint32_t put_text_tag(struct optick_encoder *to, const struct call *call, uint32_t tag,
			     const char *text)
{
	if (to) {
		optick_put64(to, call->start_ns);
		optick_put32(to, tag);
		optick_put_text(to, text);
	}
	return 1;
}

/* Of the typed details, a socket's address is kept too, as text. */
static uint32_t put_text_tags(struct optick_encoder *to, const struct call *call)
{
	struct syscall_layout layout = syscall_layout(call->syscall);
	int address_slot = layout_find(&layout, ARG_ADDR, 0);
	struct details rest = call->details;
	uint8_t address[MAX_ADDRESS_BYTES];
	uint32_t count = 0;

	for (struct detail detail; details_next(&rest, &detail);) {
		uint32_t slot =
			detail.slot == DETAIL_RESULT ? TAG_RESULT : detail.slot - DETAIL_ARG(0);

		if (slot <= TAG_RESULT) {
			count += put_text_tag(to, call,
					      (detail.is_cut ? TAG_CUT_TEXT : TAG_TEXT) + slot,
					      detail.text);
		} else if (address_slot >= 0 && *detail.text == DETAIL_ADDRESS) {
			size_t bytes = detail_unpack(&detail, address, sizeof(address));

			count += put_text_tag(to, call, TAG_TEXT + address_slot,
					      address_of_sockaddr(address, bytes).text);
		}
	}
	return count;
}

static void put_tag_list(struct writing *writing,
			 uint32_t (*put)(struct optick_encoder *, const struct call *))
{
	size_t count;
	const struct call *calls =
		syscall_board_calls(&writing->to.contents->board, writing->thread_index, &count);
	uint32_t tags = 0;

	for (size_t i = 0; i < count; i++)
		tags += put(NULL, &calls[i]);
	optick_put32(&writing->to, tags);
	for (size_t i = 0; i < count; i++)
		put(&writing->to, &calls[i]);
}

static void put_tags(struct writing *writing)
{
	optick_put32(&writing->to, writing->thread_index);
	put_zeroes(&writing->to, 4); /* a reserved list, and those of 32-bit values */
	put_tag_list(writing, put_number_tags);
	put_zeroes(&writing->to, 3); /* points, and two reserved lists */
	put_tag_list(writing, put_text_tags);
}

static void put_switches(struct writing *writing)
{
	struct optick_encoder *to = &writing->to;

	optick_put32(to, to->contents->cpu_changes.count);
	vec_for_each(change, &to->contents->cpu_changes) {
		uint64_t tid = to->tids.items[change->thread_index];

		optick_put64(to, change->time_ns);
		optick_put64(to, change->reason ? tid : 0);
		optick_put64(to, change->reason ? 0 : tid);
		optick_put(to, (uint8_t[]){ change->cpu, change->reason }, 2);
	}
}

static void put_syscalls(struct writing *writing)
{
	struct optick_encoder *to = &writing->to;
	uint32_t count = 0;

	vec_for_each(frame, &writing->frames)
		count += frame->count;
	optick_put32(to, count);
	vec_for_each(frame, &writing->frames) {
		for (size_t i = 0; i < frame->count; i++) {
			put_entry(to, &frame->calls[i]);
			optick_put64(to, to->tids.items[frame->thread_index]);
			optick_put64(to, optick_syscall_id(frame->calls[i].syscall));
		}
	}
}

static void put_symbols(struct writing *writing)
{
	optick_put_symbols(&writing->to);
}

static void put_stacks(struct writing *writing)
{
	optick_put_stacks(&writing->to, false);
}

static void put_head(struct optick_encoder *to, enum optick_response_type type, uint32_t size)
{
	optick_put32(to, OPTICK_PROTOCOL);
	optick_put32(to, size);
	optick_put32(to, type | (uint32_t)OPTICK_APPLICATION << 16);
}

static int check_part(uint64_t bytes, struct cb_error *err)
{
	if (bytes <= OPTICK_MAX_PART_BYTES)
		return 0;
	return error_set(err, -EFBIG,
			 "too many calls: a part of an Optick capture holds at most 2 GB; keep "
			 "fewer with -e or --slower-than");
}

static int grow_part(struct optick_size *size, uint64_t *part_bytes, uint64_t more,
		     struct cb_error *err)
{
	*part_bytes += more;
	size->largest_bytes = max_u64(size->largest_bytes, *part_bytes);
	return check_part(*part_bytes, err);
}

int optick_size_add_call(struct optick_size *size, const struct call *call, struct cb_error *err)
{
	const size_t call_bytes = 36, number_tag_bytes = 20, least_text_tag_bytes = 16;
	size_t index = call->thread->index;

	if (!vec_cover(&size->tag_bytes, index))
		return error_no_memory(err);
	TRY(grow_part(size, &size->call_bytes, call_bytes, err));
	return grow_part(size, &size->tag_bytes.items[index],
			 put_number_tags(NULL, call) * number_tag_bytes +
				 put_text_tags(NULL, call) * least_text_tag_bytes,
			 err);
}

int optick_size_add_stack(struct optick_size *size, const struct occurrence *seen,
			  struct cb_error *err)
{
	uint64_t words = seen->stack->count ? 3 + seen->stack->count : 0;

	return grow_part(size, &size->stack_bytes[seen->reason == REASON_SWITCH],
			 words * sizeof(uint64_t), err);
}

static int respond(struct writing *writing, enum optick_response_type type,
		   void (*put)(struct writing *), struct cb_error *err)
{
	struct optick_encoder *to = &writing->to;

	to->size = sizeof(uint32_t);
	to->is_measuring = true;
	put(writing);
	to->is_measuring = false;
	TRY(check_part(to->size, err));
	put_head(to, type, to->size);
	optick_put32(to, BOARD_ID);
	put(writing);
	return to->is_out_of_memory ? error_no_memory(err) : 0;
}

/* A frame must end after its last scope starts, and must not overlap the next. */
static bool add_call(struct writing *writing, const struct call *call, bool is_first)
{
	uint64_t id = optick_syscall_id(call->syscall);
	struct syscall_id *syscall = intern(&writing->to.syscalls, &id, sizeof(id), NULL);
	struct call_frame *frame =
		is_first ? NULL : &writing->frames.items[writing->frames.count - 1];
	uint64_t end_ns = max_u64(call->end_ns, call->start_ns + 1);

	if (!syscall)
		return false;
	*syscall = call->syscall;
	if (!frame || (call->start_ns >= frame->end_ns &&
		       (frame->count >= FRAME_CALLS || end_ns - frame->start_ns > FRAME_NS)))
		return vec_push(&writing->frames, (struct call_frame){ call->thread->index, call, 1,
								       call->start_ns, end_ns });
	frame->count++;
	frame->end_ns = max_u64(frame->end_ns, end_ns);
	return true;
}

static bool plan(struct writing *writing)
{
	struct optick_encoder *to = &writing->to;
	scoped(intern) struct intern taken_tids = {};
	size_t most_calls = 0;

	for (uint32_t i = 0; i < to->totals->threads; i++) {
		uint32_t tid = correlator_thread(to->contents->correlator, i)->tid;
		size_t count;
		const struct call *calls = syscall_board_calls(&to->contents->board, i, &count);
		bool is_new;

		if (!intern(&taken_tids, &tid, sizeof(tid), &is_new) ||
		    !vec_push(&to->tids, is_new ? tid : (uint64_t)i << 32 | tid))
			return false;
		for (size_t k = 0; k < count; k++)
			if (!add_call(writing, &calls[k], k == 0))
				return false;
		if (count > most_calls) {
			most_calls = count;
			writing->main_thread = i;
		}
	}

	/* A capture without a frame loads as empty. */
	struct call_frame whole = { .start_ns = to->totals->start_ns,
				    .end_ns = to->totals->end_ns + 1 };

	return (most_calls || vec_push(&writing->frames, whole)) && optick_place_stacks(to);
}

int optick_write(gzFile out, const struct optick_contents *contents, struct cb_error *err)
{
	scoped(writing) struct writing *writing = calloc(1, sizeof(*writing));

	if (!writing)
		return error_no_memory(err);
	writing->to.contents = contents;
	writing->to.totals = correlator_totals(contents->correlator);
	writing->to.out = out;
	writing->to.syscalls.value_size = sizeof(struct syscall_id);
	if (!writing->to.totals->threads)
		return error_set(err, -ENODATA, "there are no threads to put in an Optick capture");
	if (!plan(writing))
		return error_no_memory(err);
	TRY(respond(writing, OPTICK_SUMMARY, put_summary, err));
	TRY(respond(writing, OPTICK_BOARD, put_board, err));
	TRY(respond(writing, OPTICK_FRAMES, put_frame_list, err));
	vec_for_each(frame, &writing->frames) {
		writing->frame = frame;
		TRY(respond(writing, OPTICK_EVENT_FRAME, put_event_frame, err));
	}
	for (; writing->thread_index < contents->board.threads.count; writing->thread_index++)
		TRY(respond(writing, OPTICK_TAGS, put_tags, err));
	TRY(respond(writing, OPTICK_SWITCHES, put_switches, err));
	TRY(respond(writing, OPTICK_SYSCALLS, put_syscalls, err));
	TRY(respond(writing, OPTICK_SYMBOLS, put_symbols, err));
	TRY(respond(writing, OPTICK_STACKS, put_stacks, err));
	put_head(&writing->to, OPTICK_NULL_FRAME, 0);
	optick_put_slowly(&writing->to, "", 0);
	return 0;
}
