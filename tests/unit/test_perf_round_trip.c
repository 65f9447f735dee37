/* What the writer writes, the reader returns; and what it makes of a damaged file. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/numbers.h"
#include "formats/perf/container/blob.h"
#include "formats/perf/own/writer.h"
#include "formats/perf/reader.h"
#include "store/segment.h"
#include "unit.h"

static const struct stream_info info = { .format_version = 1,
					 .abi = ABI_X86_64,
					 .scope = "a=b \xff scope",
					 .filter = "-e read",
					 .sample_hz = 999,
					 .has_switches = true,
					 .saw_start = true };

/* Makes events, and owns what the latest one points to. */
struct maker {
	uint64_t seed;
	uint64_t time_ns;
	uint32_t max_frames;
	uint64_t frames[MAX_KERNEL_FRAMES + MAX_USER_FRAMES];
	uint32_t histogram[SUM_BUCKETS];
	struct source_location locations[3];
	char texts[8][40];
	size_t text_count;
};

static uint64_t any(struct maker *maker)
{
	return next_random(&maker->seed);
}

static const char *any_text(struct maker *maker)
{
	char *text = maker->texts[maker->text_count++ % ARRAY_SIZE(maker->texts)];
	size_t length = any(maker) % sizeof(*maker->texts);

	for (size_t i = 0; i < length; i++)
		text[i] = (char)(1 + any(maker) % 255);
	text[length] = '\0';
	return text;
}

static struct details any_details(struct maker *maker)
{
	static const char items[] = "0=/etc/passwd\0r~socket";

	return (struct details){ items, any(maker) % 2 ? sizeof(items) : 0 };
}

static struct syscall_id any_syscall(struct maker *maker)
{
	enum abi abi = any(maker) % 3 ? ABI_X86_64 : ABI_I386;

	return (struct syscall_id){ abi, (int32_t)any(maker) };
}

static struct call_link any_link(struct maker *maker)
{
	struct call_link link = { .state = any(maker) % 3 };

	if (link.state == LINK_INSIDE) {
		link.syscall = any_syscall(maker);
		link.start_ns = any(maker);
	}
	return link;
}

static struct chain any_chain(struct maker *maker)
{
	struct chain chain = { .kernel = maker->frames, .user = maker->frames + MAX_KERNEL_FRAMES };

	chain.kernel_count = any(maker) % 2 * any(maker) % (maker->max_frames / 4);
	chain.user_count = any(maker) % (maker->max_frames + 1);
	chain.state = any(maker) % 4;
	chain.leaf_is_exact = any(maker) % 2;
	for (size_t i = 0; i < ARRAY_SIZE(maker->frames); i++)
		maker->frames[i] = any(maker) >> 1;
	return chain;
}

static struct module_id any_module(struct maker *maker)
{
	struct module_id module = { .path = any_text(maker) };

	module.build_id.size = any(maker) % 2 * any(maker) % (BUILD_ID_MAX_BYTES + 1);
	for (size_t i = 0; i < module.build_id.size; i++)
		module.build_id.bytes[i] = any(maker);
	module.inode = module.build_id.size ? 0 : any(maker);
	return module;
}

static void make_chained(struct maker *maker, struct event *event)
{
	uint64_t maybe_earlier_ns = event->time_ns - any(maker) % 2 * 100;

	event->chain = any_chain(maker);
	if (event->kind == EVENT_ENTER) {
		event->enter = (struct enter_event){ .syscall = any_syscall(maker),
						     .start_ns = maybe_earlier_ns,
						     .flags = any(maker),
						     .details = any_details(maker) };
		for (size_t i = 0; i < SYSCALL_ARGS; i++)
			event->enter.args[i] = any(maker);
	} else if (event->kind == EVENT_EXIT) {
		event->chain = (struct chain){};
		event->exit = (struct exit_event){ any_syscall(maker), any(maker), maybe_earlier_ns,
						   any_details(maker) };
	} else if (event->kind == EVENT_SAMPLE) {
		event->sample =
			(struct sample_event){ any(maker), any(maker) % 2 ? "cpu-clock" : "cycles",
					       any_link(maker) };
	} else if (event->kind == EVENT_SWITCH_OUT) {
		event->switch_out =
			(struct switch_out_event){ any(maker) % 2, any(maker), any_link(maker) };
	} else if (event->kind == EVENT_SWITCH_IN) {
		event->switch_in = (struct switch_in_event){ any(maker), any(maker) % 2 };
	} else if (event->kind == EVENT_PARK) {
		event->park.goroutine = any(maker);
	} else if (event->kind == EVENT_WAKE) {
		event->wake = (struct wake_event){ any(maker), any(maker) % 2 };
		if (event->wake.is_in_call)
			event->wake.syscall = any_syscall(maker);
	} else {
		for (size_t i = 0; i < SUM_BUCKETS; i++)
			maker->histogram[i] = any(maker) % 16 ? 0 : any(maker);
		event->sum = (struct sum_event){ any_syscall(maker), any(maker), any(maker),
						 any(maker),	     any(maker), maker->histogram };
	}
}

static void make_bookkeeping(struct maker *maker, struct event *event)
{
	if (event->kind == EVENT_FORK) {
		event->fork = (struct fork_event){ any(maker) % 9, any(maker) % 9 };
	} else if (event->kind == EVENT_COMM) {
		event->comm = (struct comm_event){ any_text(maker), any(maker) % 2 };
	} else if (event->kind == EVENT_MMAP) {
		event->mmap = (struct mmap_event){ any(maker), any(maker), any(maker),
						   any_module(maker) };
		if (any(maker) % 4 == 0) {
			event->pid = KERNEL_PID;
			event->mmap.module.path = "[kernel.kallsyms]";
		}
	} else if (event->kind == EVENT_PROCESS) {
		struct details argv = any_details(maker);

		event->process = (struct process_event){ argv.items, argv.bytes, any_text(maker),
							 any(maker) % 2 };
	} else if (event->kind == EVENT_WAIT_NOTE) {
		event->note = (struct wait_note){ any(maker) % 8, any(maker) % WAKER_KINDS,
						  any(maker),	  any(maker),
						  { any(maker) }, any_text(maker) };
	} else if (event->kind == EVENT_STATUS) {
		event->status.wait_status = (int32_t)any(maker);
	} else if (event->kind == EVENT_NAME) {
		for (size_t i = 0; i < ARRAY_SIZE(maker->locations); i++)
			maker->locations[i] =
				(struct source_location){ any_text(maker), any_text(maker),
							  any(maker) };
		event->name = (struct name_event){ any_module(maker), any(maker), any(maker) % 2,
						   maker->locations, any(maker) % 4 };
	} else if (event->kind == EVENT_LOST) {
		event->lost = (struct lost_event){ any(maker) % LOSS_KINDS, any(maker) };
	}
}

static struct event make_event(struct maker *maker)
{
	static const enum event_kind kinds[] = {
		EVENT_ENTER, EVENT_EXIT, EVENT_SAMPLE,	EVENT_SWITCH_OUT, EVENT_SWITCH_IN,
		EVENT_SUM,   EVENT_WAKE, EVENT_PARK,	EVENT_WAIT_NOTE,  EVENT_FORK,
		EVENT_COMM,  EVENT_MMAP, EVENT_PROCESS, EVENT_STATUS,	  EVENT_THREAD_END,
		EVENT_NAME,  EVENT_LOST, EVENT_TICK,
	};
	size_t index = any(maker) % ARRAY_SIZE(kinds);
	struct event event = { .kind = kinds[index] };

	event.cpu = any(maker);
	event.pid = any(maker) % 9;
	event.tid = any(maker) % 9;
	event.time_ns = maker->time_ns += any(maker) % 3;
	if (index <= 7)
		make_chained(maker, &event);
	else
		make_bookkeeping(maker, &event);
	return event;
}

#define PUT(value) blob_u64(out, value)
#define PUT_BYTES(bytes, size) (PUT(size), blob_put(out, bytes, size))
#define PUT_SYSCALL(id) (PUT((id).abi), PUT((id).number))
#define PUT_LINK(link) (PUT((link).state), PUT_SYSCALL((link).syscall), PUT((link).start_ns))
#define PUT_MODULE(id)                                                                    \
	(blob_string(out, (id).path), PUT_BYTES((id).build_id.bytes, (id).build_id.size), \
	 PUT((id).inode))

/* Adds every field of an event to a blob, so that two streams can be compared as bytes. */
static int flatten(void *context, const struct event *event, struct cb_error *err)
{
	struct blob *out = context;

	if (event->kind == EVENT_TICK)
		return 0;
	PUT(event->kind), PUT(event->cpu), PUT(event->pid), PUT(event->tid), PUT(event->time_ns);
	PUT_BYTES(event->chain.kernel, event->chain.kernel_count * sizeof(uint64_t));
	PUT_BYTES(event->chain.user, event->chain.user_count * sizeof(uint64_t));
	PUT(event->chain.state), PUT(event->chain.leaf_is_exact);
	switch (event->kind) {
	case EVENT_ENTER:
		PUT_SYSCALL(event->enter.syscall), PUT(event->enter.start_ns),
			PUT(event->enter.flags);
		PUT_BYTES(event->enter.args, sizeof(event->enter.args));
		PUT_BYTES(event->enter.details.items, event->enter.details.bytes);
		break;
	case EVENT_EXIT:
		PUT_SYSCALL(event->exit.syscall), PUT(event->exit.ret), PUT(event->exit.end_ns);
		PUT_BYTES(event->exit.details.items, event->exit.details.bytes);
		break;
	case EVENT_SAMPLE:
		PUT(event->sample.period), PUT_LINK(event->sample.call);
		blob_string(out, event->sample.source);
		break;
	case EVENT_SWITCH_OUT:
		PUT(event->switch_out.preempted), PUT(event->switch_out.task_state);
		PUT_LINK(event->switch_out.call);
		break;
	case EVENT_SWITCH_IN:
		PUT(event->switch_in.blocked_ns), PUT(event->switch_in.blocked_is_known);
		break;
	case EVENT_WAKE:
		PUT(event->wake.woken_tid), PUT(event->wake.is_in_call),
			PUT_SYSCALL(event->wake.syscall);
		break;
	case EVENT_PARK:
		PUT(event->park.goroutine);
		break;
	case EVENT_WAIT_NOTE:
		PUT(event->note.kind), PUT(event->note.waker), PUT(event->note.tid);
		PUT(event->note.own_id), PUT(event->note.ns), blob_string(out, event->note.text);
		break;
	case EVENT_SUM:
		PUT_SYSCALL(event->sum.syscall), PUT(event->sum.calls), PUT(event->sum.errors);
		PUT(event->sum.total_ns), PUT(event->sum.max_ns);
		PUT_BYTES(event->sum.histogram, SUM_BUCKETS * sizeof(uint32_t));
		break;
	case EVENT_FORK:
		PUT(event->fork.parent_pid), PUT(event->fork.parent_tid);
		break;
	case EVENT_COMM:
		blob_string(out, event->comm.name), PUT(event->comm.is_exec);
		break;
	case EVENT_MMAP:
		PUT(event->mmap.start), PUT(event->mmap.size), PUT(event->mmap.file_offset);
		PUT_MODULE(event->mmap.module);
		break;
	case EVENT_PROCESS:
		PUT_BYTES(event->process.argv, event->process.argv_bytes);
		blob_string(out, event->process.container), PUT(event->process.is_title);
		break;
	case EVENT_STATUS:
		PUT(event->status.wait_status);
		break;
	case EVENT_NAME:
		PUT_MODULE(event->name.module), PUT(event->name.offset), PUT(event->name.is_exact);
		for (size_t i = 0; i < event->name.location_count; i++) {
			blob_string(out, event->name.locations[i].function);
			blob_string(out, event->name.locations[i].file);
			PUT(event->name.locations[i].line);
		}
		break;
	case EVENT_LOST:
		PUT(event->lost.kind), PUT(event->lost.count);
		break;
	default:
		break;
	}
	return 0;
}

enum {
	PIPE = 1,
	COMPRESS = 2,
	MODES = 4
};

static struct perf_writer *start_writing(int mode, int *fd)
{
	const struct perf_writer_options options = { .info = &info,
						     .pipe_mode = mode & PIPE,
						     .compress = mode & COMPRESS };
	struct perf_writer *writer;
	struct cb_error err;

	*fd = memfd_create("recording", 0);
	assert_int_equal(perf_writer_create(*fd, &options, &writer, &err), 0);
	return writer;
}

/* Returns a file of random events, and flattens them. */
static int write_random(int mode, size_t count, uint32_t max_frames, struct blob *flat)
{
	struct maker maker = { .seed = mode * 1000003ULL,
			       .time_ns = 1000,
			       .max_frames = max_frames };
	struct cb_error err;
	int fd;
	scoped(perf_writer) struct perf_writer *writer = start_writing(mode, &fd);
	struct sink sink = perf_writer_sink(writer);

	while (count--) {
		struct event event = make_event(&maker);

		/* Without ticks for a while, the buffer fills. */
		if (event.kind == EVENT_TICK && count > 2000)
			continue;
		flatten(flat, &event, &err);
		assert_int_equal(sink_write(&sink, &event, &err), 0);
	}
	assert_int_equal(perf_writer_finish(writer, &err), 0);
	return fd;
}

/* Reads a file. `message` gets the error or the warning; `is_ours`, whether it has our info. */
static int read_into(int fd, const struct sink *sink, struct cb_error *message, bool *is_ours)
{
	scoped(input) struct input input = {};
	scoped(perf_reader) struct perf_reader *reader = NULL;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	TRY(input_open(&input, path, message));
	TRY(perf_reader_create(&input, &reader, message));

	const struct stream_info *seen = perf_reader_info(reader);

	*is_ours = seen->format_version == 1 && seen->abi == info.abi &&
		   !strcmp(seen->scope, info.scope) && !strcmp(seen->filter, info.filter) &&
		   seen->sample_hz == info.sample_hz && seen->has_switches && !seen->is_summary &&
		   seen->saw_start;
	TRY(perf_reader_run(reader, sink, message));
	error_format(message, "%s", perf_reader_warning(reader) ? perf_reader_warning(reader) : "");
	return 0;
}

static int read_flat(int fd, struct blob *flat, struct cb_error *message, bool *is_ours)
{
	return read_into(fd, &(struct sink){ flatten, flat }, message, is_ours);
}

static off_t size_of(int fd)
{
	struct stat status;

	assert_int_equal(fstat(fd, &status), 0);
	return status.st_size;
}

static void every_field_returns_in_every_mode(void **state)
{
	for (int mode = 0; mode < MODES; mode++) {
		scoped(blob) struct blob written = {};
		scoped(blob) struct blob read = {};
		scoped(fd) int fd = write_random(mode, 5000, MAX_USER_FRAMES, &written);
		struct cb_error message;
		bool is_ours = false;

		assert_int_equal(read_flat(fd, &read, &message, &is_ours), 0);
		assert_string_equal(message.message, "");
		assert_true(is_ours);
		assert_int_equal(read.bytes.count, written.bytes.count);
		assert_memory_equal(read.bytes.items, written.bytes.items, read.bytes.count);
	}
}

static void every_field_returns_from_a_flight_recorders_memory(void **state)
{
	scoped(free) struct packer *packer = packer_create(info.abi);
	struct maker maker = { .time_ns = 1000, .max_frames = MAX_USER_FRAMES };
	struct cb_error err;

	for (int round = 0; round < 3; round++) {
		scoped(blob) struct blob written = {};
		scoped(blob) struct blob read = {};
		struct segment *segment = packer_start(packer);

		for (int i = 0; i < 4000; i++) {
			/* Every so often the same events come again, as they do from a real
			 * program. */
			maker.seed = i % 1000 ? maker.seed : 7;

			struct event event = make_event(&maker);

			flatten(&written, &event, &err);
			assert_true(packer_add(packer, &event));
		}
		assert_int_equal(
			segment_unpack(segment, &info, &(struct sink){ flatten, &read }, &err), 0);
		assert_int_equal(read.bytes.count, written.bytes.count);
		assert_memory_equal(read.bytes.items, written.bytes.items, read.bytes.count);
		segment_release(segment);
	}
}

static void every_truncation_gives_a_prefix_and_an_offset(void **state)
{
	for (int mode = 0; mode < MODES - 1; mode++) {
		scoped(blob) struct blob written = {};
		scoped(fd) int fd = write_random(mode, 30, 8, &written);
		size_t partial_reads = 0;

		for (off_t size = size_of(fd) - 1; size >= 0; size -= mode ? 7 : 1) {
			scoped(blob) struct blob read = {};
			struct cb_error message;
			bool is_ours = false;

			assert_int_equal(ftruncate(fd, size), 0);
			read_flat(fd, &read, &message, &is_ours);
			assert_true(strstr(message.message, "offset 0x") ||
				    (mode & PIPE && !is_ours));
			if (!read.bytes.count)
				continue;
			assert_true(is_ours);
			assert_in_range(read.bytes.count, 1, written.bytes.count);
			assert_int_equal(
				memcmp(read.bytes.items, written.bytes.items, read.bytes.count), 0);
			partial_reads += read.bytes.count < written.bytes.count;
		}
		assert_true(partial_reads > 20);
	}
}

static void huge_values_give_a_result_or_an_offset(void **state)
{
	static const uint64_t values[] = { UINT64_MAX, 0x7ffffff87ffffff8 };

	for (int mode = 0; mode <= PIPE; mode++) {
		scoped(blob) struct blob written = {};
		scoped(fd) int fd = write_random(mode, 30, 8, &written);

		for (off_t at = 0; at + 8 <= size_of(fd); at += 4) {
			scoped(blob) struct blob read = {};
			struct cb_error message;
			uint64_t saved;
			bool is_ours;

			assert_int_equal(pread(fd, &saved, 8, at), 8);
			assert_int_equal(pwrite(fd, &values[at / 8 % 2], 8, at), 8);
			if (read_flat(fd, &read, &message, &is_ours) < 0)
				assert_non_null(strstr(message.message, "offset 0x"));
			assert_int_equal(pwrite(fd, &saved, 8, at), 8);
		}
	}
}

static int note_tick(void *context, const struct event *event, struct cb_error *err)
{
	if (event->kind == EVENT_TICK)
		*(uint64_t *)context = event->time_ns;
	return 0;
}

/* A name tells a reader nothing of time, so the end must be told although it is no later. */
static void the_end_is_told_also_after_a_name(void **state)
{
	const struct event events[] = { { EVENT_TICK, .time_ns = 10 },
					{ EVENT_NAME, .time_ns = 20, .name.module.path = "" } };
	scoped(fd) int fd = -1;
	scoped(perf_writer) struct perf_writer *writer = start_writing(0, &fd);
	struct cb_error err;
	uint64_t tick_ns = 0;
	bool is_ours;

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		assert_int_equal(perf_writer_write(writer, &events[i], &err), 0);
	assert_int_equal(perf_writer_finish(writer, &err), 0);
	assert_int_equal(read_into(fd, &(struct sink){ note_tick, &tick_ns }, &err, &is_ours), 0);
	assert_int_equal(tick_ns, 20);
}

static void a_newer_version_is_refused_by_name(void **state)
{
	scoped(blob) struct blob flat = {};
	scoped(fd) int fd = write_random(0, 10, 8, &flat);
	size_t size = size_of(fd);
	char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	struct cb_error message;
	bool is_ours;

	for (char *item; (item = memmem(bytes, size, "version=1", sizeof("version=1")));)
		item[strlen("version=")] = '2';
	munmap(bytes, size);
	assert_int_equal(read_flat(fd, &flat, &message, &is_ours), -ENOTSUP);
	assert_non_null(strstr(message.message, "format version 2"));
}

static int check_cut_text(void *context, const struct event *event, struct cb_error *err)
{
	struct details rest = event->enter.details;
	struct detail detail = { .text = "" };

	if (event->kind == EVENT_ENTER) {
		assert_true(details_next(&rest, &detail));
		assert_true(detail.is_cut);
		assert_true(strlen(detail.text) > 50000);
		++*(int *)context;
	} else if (event->kind == EVENT_NAME) {
		assert_int_equal(event->name.location_count, 2);
		assert_true(strlen(event->name.locations[1].function) > 10000);
		assert_int_equal(event->name.locations[1].line, 8);
		++*(int *)context;
	}
	return 0;
}

static void text_beyond_a_record_is_cut_and_marked(void **state)
{
	static char text[100000];
	static const uint64_t frames[MAX_USER_FRAMES] = {};
	const struct source_location locations[] = { { text, text, 7 }, { text, text, 8 } };
	const struct event events[] = {
		{ .kind = EVENT_ENTER,
		  .chain = { frames, frames, MAX_KERNEL_FRAMES, MAX_USER_FRAMES },
		  .enter.details = { text, sizeof(text) } },
		{ .kind = EVENT_NAME,
		  .name = { .module.path = text, .locations = locations, .location_count = 2 } },
	};
	scoped(fd) int fd = -1;
	scoped(perf_writer) struct perf_writer *writer = start_writing(0, &fd);
	struct sink sink = perf_writer_sink(writer);
	struct cb_error err;
	int checked = 0;
	bool is_ours;

	memset(text, '=', sizeof(text) - 1);
	text[0] = '0';
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		assert_int_equal(sink_write(&sink, &events[i], &err), 0);
	assert_int_equal(perf_writer_finish(writer, &err), 0);
	assert_int_equal(read_into(fd, &(struct sink){ check_cut_text, &checked }, &err, &is_ours),
			 0);
	assert_int_equal(checked, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_field_returns_in_every_mode),
		cmocka_unit_test(every_field_returns_from_a_flight_recorders_memory),
		cmocka_unit_test(every_truncation_gives_a_prefix_and_an_offset),
		cmocka_unit_test(huge_values_give_a_result_or_an_offset),
		cmocka_unit_test(the_end_is_told_also_after_a_name),
		cmocka_unit_test(a_newer_version_is_refused_by_name),
		cmocka_unit_test(text_beyond_a_record_is_cut_and_marked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
