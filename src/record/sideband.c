#include "record/sideband.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <time.h>

#include "base/numbers.h"
#include "base/scoped.h"
#include "formats/perf/container/task_records.h"
#include "record/kernel.h"
#include "record/perf_events.h"

#define TRAILER_BYTES 16 /* PERF_SAMPLE_TID and PERF_SAMPLE_TIME */

static int open_buffer(struct sideband *sideband, int cpu, struct cb_error *err)
{
	struct perf_event_attr attr = {
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.mmap = true,
		.mmap2 = true,
		.build_id = sideband->has_build_ids,
		.comm = true,
		.comm_exec = true,
		.task = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.watermark = true,
		.wakeup_watermark = sideband->data_bytes / 4,
	};
	scoped(fd) int fd = perf_event_on_cpu(&attr, cpu, err);

	if (fd < 0)
		return fd == -ENODEV ? 0 : fd;
	if (!vec_reserve(&sideband->buffers, 1))
		return error_no_memory(err);

	void *page = mmap(NULL, getpagesize() + sideband->data_bytes, PROT_READ | PROT_WRITE,
			  MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return error_errno(err, "map a perf buffer (raise kernel.perf_event_mlock_kb)");
	sideband->buffers.items[sideband->buffers.count++] =
		(struct sideband_buffer){ move_fd(fd), page };
	return 0;
}

int sideband_init(struct sideband *sideband, struct cb_error *err)
{
	int cpus = get_nprocs_conf();

	/* Both are within what kernel.perf_event_mlock_kb allows each CPU by default. */
	sideband->data_bytes = get_nprocs() > 32 ? 64 * KIB : 256 * KIB;
	sideband->has_build_ids = kernel_keeps_build_ids_apart();
	for (int cpu = 0; cpu < cpus; cpu++)
		TRY(open_buffer(sideband, cpu, err));
	return 0;
}

void sideband_deinit(struct sideband *sideband)
{
	while (sideband_peek(sideband))
		sideband_skip(sideband);
	vec_for_each(buffer, &sideband->buffers) {
		munmap(buffer->page, getpagesize() + sideband->data_bytes);
		close(buffer->fd);
	}
	vec_deinit(&sideband->buffers);
	vec_deinit(&sideband->notes);
}

bool sideband_parse(struct cursor record, struct event *out)
{
	uint32_t type = cursor_u32(&record);
	uint16_t misc = cursor_u16(&record);

	cursor_u16(&record);

	struct cursor body = cursor_split(&record, cursor_left(&record) - TRAILER_BYTES);

	cursor_take(&record, 8);
	*out = (struct event){ .time_ns = cursor_u64(&record) };
	if (type != PERF_RECORD_LOST)
		return !record.missing_bytes && task_record_event(type, misc, &body, out);
	cursor_u64(&body); /* the event's id */
	out->kind = EVENT_LOST;
	out->lost = (struct lost_event){ LOST_TASK_EVENTS, cursor_u64(&body) };
	return !record.missing_bytes && !body.missing_bytes;
}

static int read_buffer(struct sideband *sideband, struct sideband_buffer *buffer,
		       struct cb_error *err)
{
	struct perf_event_mmap_page *page = buffer->page;
	const uint8_t *data = (uint8_t *)page + getpagesize();
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);

	if (head != page->data_tail)
		buffer->was_full = head - page->data_tail > sideband->data_bytes / 2;
	for (uint64_t tail = page->data_tail; tail < head;) {
		size_t start = tail % sideband->data_bytes;
		size_t size = ((const struct perf_event_header *)(data + start))->size;
		size_t before_wrap = min_u64(size, sideband->data_bytes - start);
		scoped(free) uint8_t *record = malloc(size);
		struct sideband_note note = { .serial = sideband->serials++ };

		if (!record || !vec_reserve(&sideband->notes, 1))
			return error_no_memory(err);
		memcpy(record, data + start, before_wrap);
		memcpy(record + before_wrap, data, size - before_wrap);
		/* Another profiler's event can leave this flag on our records. */
		struct perf_event_header *header = (void *)record;

		if (header->type == PERF_RECORD_MMAP2 && !sideband->has_build_ids)
			header->misc &= ~PERF_RECORD_MISC_MMAP_BUILD_ID;
		if (sideband_parse(cursor_over(record, size, 0, false), &note.event)) {
			note.record = move(record);
			sideband->notes.items[sideband->notes.count++] = note;
		}
		tail += size;
	}
	__atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
	return 0;
}

static int compare_notes(const void *left, const void *right)
{
	const struct sideband_note *a = left, *b = right;

	return compare_u64(a->event.time_ns, b->event.time_ns) ?: compare_u64(a->serial, b->serial);
}

int sideband_refresh(struct sideband *sideband, struct cb_error *err)
{
	if (sideband->next) {
		sideband->notes.count -= sideband->next;
		memmove(sideband->notes.items, sideband->notes.items + sideband->next,
			sideband->notes.count * sizeof(*sideband->notes.items));
		sideband->next = 0;
	}
	vec_for_each(buffer, &sideband->buffers)
		TRY(read_buffer(sideband, buffer, err));
	vec_sort(&sideband->notes, compare_notes);
	return 0;
}

bool sideband_may_have_lost(const struct sideband *sideband)
{
	vec_for_each(buffer, &sideband->buffers)
		if (buffer->was_full)
			return true;
	return sideband_peek(sideband);
}

void sideband_skip(struct sideband *sideband)
{
	free(sideband->notes.items[sideband->next++].record);
}
