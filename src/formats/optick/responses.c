#include "formats/optick/responses.h"

#include <inttypes.h>
#include <unistr.h>

#include "base/numbers.h"
#include "base/scoped.h"

#define PROTOCOL_WITH_FRAME_TYPE 26
#define MAX_TEXT_BYTES (64 * KIB)

/* Each decoder returns false when out of memory, and leaves an overrun in the cursor. */

/* Repeats for each item of a list that starts with its count. An overrun ends it. */
#define for_each_item(in) \
	for (uint32_t left_ = cursor_u32(in); left_ && !(in)->missing_bytes; left_--)

static const char *keep_text(struct optick_capture *capture, const void *bytes, size_t size)
{
	void *entry = intern(&capture->strings, bytes ?: "", min_u64(size, MAX_TEXT_BYTES), NULL);

	return entry ? intern_key(entry) : NULL;
}

static struct cursor read_bytes(struct cursor *in)
{
	return cursor_split(in, cursor_u32(in));
}

static const char *read_text(struct optick_capture *capture, struct cursor *in)
{
	struct cursor text = read_bytes(in);

	return keep_text(capture, text.bytes, text.size);
}

static const char *read_wide_text(struct optick_capture *capture, struct cursor *in)
{
	struct cursor text = read_bytes(in);
	size_t count = min_u64(text.size, MAX_TEXT_BYTES) / sizeof(uint16_t);
	uint16_t units[MAX_TEXT_BYTES / sizeof(uint16_t)];
	uint8_t bytes[3 * ARRAY_SIZE(units)];
	size_t size = 0;

	for (size_t i = 0; i < count; i++)
		units[i] = cursor_u16(&text);
	for (size_t i = 0; i < count;) {
		ucs4_t character; /* U+FFFD for half of a pair */

		i += u16_mbtouc(&character, units + i, count - i);
		size += u8_uctomb(bytes + size, character, (int)(sizeof(bytes) - size));
	}
	return keep_text(capture, bytes, size);
}

static size_t time_bytes(const struct optick_capture *capture)
{
	return capture->origin_ticks ? sizeof(uint32_t) : sizeof(uint64_t);
}

/* IsValid: it has both times, in order. */
static bool read_entry(struct optick_capture *capture, struct cursor *in,
		       struct optick_entry *entry)
{
	bool has_start = optick_read_time(capture, in, &entry->start_ns);
	bool has_end = optick_read_time(capture, in, &entry->end_ns);
	bool is_valid = has_start && has_end && entry->start_ns <= entry->end_ns;

	entry->description = cursor_u32(in);
	capture->invalid_entries += !is_valid;
	return is_valid && !in->missing_bytes;
}

static struct optick_thread *read_thread_index(struct optick_capture *capture, struct cursor *in)
{
	uint32_t index = cursor_u32(in);

	return index < capture->threads.count ? &capture->threads.items[index] : NULL;
}

static bool read_threads(struct optick_capture *capture, struct cursor *in)
{
	for_each_item(in)
	{
		struct optick_thread thread = { .tid = cursor_u64(in) };

		thread.pid = capture->is_brofiler ? 0 : cursor_u32(in);
		thread.name = read_text(capture, in);
		if (!capture->is_brofiler)
			cursor_take(in, 3 * sizeof(uint32_t)); /* depth, priority, mask */
		if (!thread.name || !vec_push(&capture->threads, thread))
			return false;
	}
	vec_for_each(thread, &capture->threads)
		if (!map_put(&capture->threads_by_tid, thread->tid, thread))
			return false;
	return true;
}

static bool read_stack_list(struct optick_capture *capture, struct cursor *in, bool of_switches)
{
	uint64_t size = (uint64_t)cursor_u32(in) * sizeof(uint64_t);
	struct cursor words = cursor_split(in, size);

	while (cursor_left(&words)) {
		struct optick_thread *thread =
			map_get(&capture->threads_by_tid, cursor_u64(&words));
		struct optick_stack stack = { ticks_to_ns(cursor_u64(&words),
							  capture->ticks_per_s) };

		stack.depth = cursor_u64(&words);
		stack.addresses = cursor_take_array(&words, stack.depth, sizeof(uint64_t));
		in->missing_bytes = words.missing_bytes;
		if (!thread || words.missing_bytes)
			continue;

		struct optick_stacks *stacks =
			of_switches ? &thread->switch_stacks : &thread->stacks;

		if (!vec_push(&stacks->list, stack))
			return false;
	}
	return true;
}

static bool read_stacks(struct optick_capture *capture, struct cursor *in)
{
	return read_stack_list(capture, in, false);
}

static bool read_board(struct optick_capture *capture, struct cursor *in)
{
	capture->ticks_per_s = cursor_u64(in);
	if (!capture->is_brofiler) {
		capture->origin_ticks = cursor_u64(in);
		capture->precision = cursor_u32(in) % 64;
	}
	if (!capture->ticks_per_s)
		return true;
	optick_read_time(capture, in, &capture->start_ns);
	optick_read_time(capture, in, &capture->end_ns);
	if (!read_threads(capture, in))
		return false;
	cursor_take_array(in, cursor_u32(in), sizeof(uint64_t)); /* fibers */
	cursor_u32(in);						 /* the main thread */
	for_each_item(in)
	{
		const char *name = read_text(capture, in);

		read_bytes(in); /* file */
		/* The line, the colour and the flags; Optick adds a filter and a budget. */
		cursor_take(in, (capture->is_brofiler ? 2 : 4) * sizeof(uint32_t) + 1);
		if (!name || !vec_push(&capture->descriptions, name))
			return false;
	}
	if (capture->is_brofiler)
		return true;
	cursor_take(in, 4 * sizeof(uint32_t));
	capture->mode = cursor_u32(in);
	return read_stack_list(capture, &capture->switch_stacks, true);
}

static bool read_event_frame(struct optick_capture *capture, struct cursor *in)
{
	uint32_t protocol = capture->responses.items[capture->responses.count - 1].protocol;
	struct optick_thread *thread = read_thread_index(capture, in);
	struct optick_entry entry;

	cursor_take(in, sizeof(uint32_t) + 2 * time_bytes(capture)); /* fiber, start, finish */
	if (protocol >= PROTOCOL_WITH_FRAME_TYPE)
		cursor_u32(in);
	/* The categories repeat some of the scopes. */
	cursor_take_array(in, cursor_u32(in), 2 * time_bytes(capture) + sizeof(uint32_t));
	for_each_item(in)
	{
		if (read_entry(capture, in, &entry) && thread &&
		    entry.description < capture->descriptions.count &&
		    !vec_push(&thread->scopes, entry))
			return false;
	}
	return true;
}

static bool read_tags(struct optick_capture *capture, struct cursor *in)
{
	struct optick_thread *thread = read_thread_index(capture, in);
	size_t head_bytes = time_bytes(capture) + sizeof(uint32_t);

	if (!thread || !*optick_fact(capture, OPTICK_KEY_WRITER))
		return true;
	cursor_u32(in);
	for (int list = 0; list < 3; list++)
		cursor_take_array(in, cursor_u32(in), head_bytes + sizeof(uint32_t));
	thread->number_tags = cursor_split(in, cursor_u32(in) * (head_bytes + sizeof(uint64_t)));
	cursor_take_array(in, cursor_u32(in), head_bytes + 3 * sizeof(float));
	cursor_take(in, 3 * sizeof(uint32_t)); /* two empty lists, and the count of the last */
	thread->text_tags = cursor_split(in, cursor_left(in));
	return true;
}

static bool read_switches(struct optick_capture *capture, struct cursor *in)
{
	for_each_item(in)
	{
		struct optick_switch change;
		bool has_time = optick_read_time(capture, in, &change.time_ns);

		change.old_tid = cursor_u64(in);
		change.new_tid = cursor_u64(in);
		change.cpu = cursor_u8(in);
		change.reason = cursor_u8(in);
		if (has_time && !in->missing_bytes && !vec_push(&capture->switches, change))
			return false;
	}
	return true;
}

static bool read_syscalls(struct optick_capture *capture, struct cursor *in)
{
	for_each_item(in)
	{
		struct optick_call call;
		bool is_valid = read_entry(capture, in, &call.entry);
		struct optick_thread *thread = map_get(&capture->threads_by_tid, cursor_u64(in));

		call.id = cursor_u64(in);
		if (is_valid && thread && !in->missing_bytes && !vec_push(&thread->calls, call))
			return false;
	}
	return true;
}

static bool read_symbol_list(struct optick_capture *capture, struct cursor *in)
{
	for_each_item(in)
	{
		uint64_t address = cursor_u64(in);
		struct source_location *symbol =
			intern(&capture->symbols, &address, sizeof(address), NULL);

		if (capture->is_brofiler)
			read_bytes(in); /* the module */
		if (!symbol || !(symbol->function = read_wide_text(capture, in)) ||
		    !(symbol->file = read_wide_text(capture, in)))
			return false;
		symbol->line = cursor_u32(in);
	}
	return true;
}

static bool read_symbols(struct optick_capture *capture, struct cursor *in)
{
	for_each_item(in)
	{
		struct optick_module module = { .path = read_text(capture, in) };

		module.base = cursor_u64(in);
		module.size = cursor_u64(in);
		if (!module.path || !vec_push(&capture->modules, module))
			return false;
	}
	return read_symbol_list(capture, in);
}

static bool read_summary(struct optick_capture *capture, struct cursor *in)
{
	const size_t max_facts = 256;

	cursor_take_array(in, cursor_u32(in), sizeof(float)); /* frame durations */
	for_each_item(in)
	{
		struct optick_fact fact = { read_text(capture, in) };

		fact.value = read_text(capture, in);
		if (!fact.key || !fact.value ||
		    (capture->summary.count < max_facts && !vec_push(&capture->summary, fact)))
			return false;
	}
	for_each_item(in)
	{
		cursor_u32(in); /* the attachment's kind */

		const char *name = read_text(capture, in);
		struct cursor bytes = read_bytes(in);

		if (!name)
			return false;
		if (!strcmp(name, OPTICK_SWITCH_STACKS))
			capture->switch_stacks = bytes;
	}
	return true;
}

/* The stretches in which one thread ran. */
static bool read_brofiler_switches(struct optick_capture *capture, struct cursor *in)
{
	const struct optick_thread *thread = read_thread_index(capture, in);

	capture->mode |= OPTICK_MODE_SWITCHES;
	for_each_item(in)
	{
		struct optick_switch on = { .new_tid = thread ? thread->tid : 0 };
		struct optick_switch off = { .old_tid = on.new_tid };
		bool has_start = optick_read_time(capture, in, &on.time_ns);
		bool has_end = optick_read_time(capture, in, &off.time_ns);

		on.cpu = off.cpu = cursor_u64(in);
		off.reason = cursor_u8(in);
		cursor_u64(in); /* the next thread, which has a list of its own */
		if (!thread || !has_start || in->missing_bytes)
			continue;
		if (!vec_push(&capture->switches, on) ||
		    (has_end && off.time_ns >= on.time_ns && !vec_push(&capture->switches, off)))
			return false;
	}
	return true;
}

/* Of two calls with one time, the first counts. */
static bool read_brofiler_syscalls(struct optick_capture *capture, struct cursor *in)
{
	for (uint32_t pairs = cursor_u32(in) / 2; pairs && !in->missing_bytes; pairs--) {
		uint64_t time_ns = ticks_to_ns(cursor_u64(in), capture->ticks_per_s);
		uint64_t id = cursor_u64(in);
		struct brofiler_call *call;
		bool is_new;

		if (in->missing_bytes)
			break;
		if (!(call = intern(&capture->brofiler_calls, &time_ns, sizeof(time_ns), &is_new)))
			return false;
		if (is_new)
			call->id = id;
	}
	return true;
}

/* Each table ends with the row for all other numbers. */
static const struct response_type {
	uint32_t number;
	const char *name;
	bool (*read)(struct optick_capture *capture, struct cursor *in);
} optick_types[] = {
	{ OPTICK_BOARD, "FrameDescriptionBoard", read_board },
	{ OPTICK_EVENT_FRAME, "EventFrame", read_event_frame },
	{ 2, "SamplingFrame" },
	{ OPTICK_NULL_FRAME, "NullFrame" },
	{ 4, "ReportProgress" },
	{ 5, "Handshake" },
	{ OPTICK_SWITCHES, "SynchronizationData", read_switches },
	{ OPTICK_TAGS, "TagsPack", read_tags },
	{ OPTICK_SYMBOLS, "CallstackDescriptionBoard", read_symbols },
	{ OPTICK_STACKS, "CallstackPack", read_stacks },
	{ 256, "FiberSynchronizationData" },
	{ OPTICK_SYSCALLS, "SyscallPack", read_syscalls },
	{ OPTICK_SUMMARY, "SummaryPack", read_summary },
	{ OPTICK_FRAMES, "FramesPack" },
	{ OPTICK_NONE, "Unknown" },
};

static const struct response_type brofiler_types[] = {
	{ OPTICK_BOARD, "FrameDescriptionBoard", read_board },
	{ OPTICK_EVENT_FRAME, "EventFrame", read_event_frame },
	{ 2, "SamplingFrame" },
	{ BROFILER_SWITCHES, "Synchronization", read_brofiler_switches },
	{ 4, "NullFrame" },
	{ 5, "ReportProgress" },
	{ 6, "Handshake" },
	{ BROFILER_SYMBOLS, "SymbolPack", read_symbol_list },
	{ BROFILER_STACKS, "CallstackPack", read_stacks },
	{ BROFILER_SYSCALLS, "SysCallBoard", read_brofiler_syscalls },
	{ 10, "FiberSynchronization" },
	{ OPTICK_NONE, "Unknown" },
};

static const struct response_type *find_type(const struct optick_capture *capture, uint32_t number)
{
	const struct response_type *type = capture->is_brofiler ? brofiler_types : optick_types;

	while (type->number != number && type->number != OPTICK_NONE)
		type++;
	return type;
}

const char *optick_response_name(const struct optick_capture *capture, uint32_t type)
{
	return find_type(capture, type)->name;
}

int optick_decode_response(struct optick_capture *capture, const struct optick_response *response,
			   struct cursor *in, struct cb_error *err)
{
	const struct response_type *type = find_type(capture, response->type);
	bool has_board = capture->ticks_per_s;
	const char *fault = NULL;

	if (!type->read)
		return 0;
	if (response->type == OPTICK_BOARD && has_board)
		fault = "starts a second capture";
	else if (response->type != OPTICK_BOARD && response->type != OPTICK_SUMMARY && !has_board)
		fault = "has no description board with a clock before it";
	if (fault)
		return error_set(err, -EBADMSG, "%s at offset %#" PRIx64 " %s", type->name,
				 response->offset, fault);
	cursor_u32(in); /* the board's id */
	if (!type->read(capture, in))
		return error_no_memory(err);
	in->file_offset = response->offset;
	return cursor_check(in, type->name, err);
}
