#include "formats/perf/container/task_records.h"

#include "base/numbers.h"
#include "base/text.h"
#include "formats/perf/container/layout.h"

static void parse_file_identity(struct cursor *in, struct task_record *out)
{
	if (out->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		uint8_t size = min_u64(cursor_u8(in), BUILD_ID_MAX_BYTES);
		const uint8_t *rest = cursor_take(in, 3 + BUILD_ID_MAX_BYTES);

		if (rest)
			memcpy(out->build_id.bytes, rest + 3, size);
		out->build_id.size = size;
		return;
	}
	out->major = cursor_u32(in);
	out->minor = cursor_u32(in);
	out->inode = cursor_u64(in);
	out->generation = cursor_u64(in);
}

bool task_record_parse(uint32_t type, uint16_t misc, struct cursor *body, struct task_record *out)
{
	bool is_mapping = type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2;
	bool has_parent = type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT;

	if (!is_mapping && !has_parent && type != PERF_RECORD_COMM)
		return false;
	*out = (struct task_record){ type, misc, cursor_u32(body) };
	if (has_parent) {
		out->parent.parent_pid = cursor_u32(body);
		out->tid = cursor_u32(body);
		out->parent.parent_tid = cursor_u32(body);
		out->time_ns = cursor_u64(body);
		return true;
	}
	out->tid = cursor_u32(body);
	if (is_mapping) {
		out->start = cursor_u64(body);
		out->size = cursor_u64(body);
		out->file_offset = cursor_u64(body);
	}
	if (type == PERF_RECORD_MMAP2) {
		parse_file_identity(body, out);
		out->protection = cursor_u32(body);
		out->flags = cursor_u32(body);
	}
	out->text = cursor_string(body);
	return true;
}

static bool make_mmap_event(const struct task_record *record, struct event *out)
{
	uint16_t mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	out->kind = EVENT_MMAP;
	out->mmap = (struct mmap_event){
		.start = record->start,
		.size = record->size,
		.file_offset = record->file_offset,
		.module = { record->text, record->build_id, record->inode },
	};
	if (mode == PERF_RECORD_MISC_KERNEL) {
		out->pid = KERNEL_PID;
		if (starts_with(record->text, KERNEL_MODULE))
			out->mmap.module.path = KERNEL_MODULE;
	}
	return !(record->misc & PERF_RECORD_MISC_MMAP_DATA) && mode < PERF_RECORD_MISC_GUEST_KERNEL;
}

bool task_record_event(uint32_t type, uint16_t misc, struct cursor *body, struct event *out)
{
	struct task_record record;

	if (!task_record_parse(type, misc, body, &record) || body->missing_bytes)
		return false;
	*out = (struct event){
		.cpu = out->cpu, .pid = record.pid, .tid = record.tid, .time_ns = out->time_ns
	};
	if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2)
		return make_mmap_event(&record, out);
	if (type == PERF_RECORD_COMM) {
		out->kind = EVENT_COMM;
		out->comm = (struct comm_event){ record.text, misc & PERF_RECORD_MISC_COMM_EXEC };
	} else {
		out->kind = type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_THREAD_END;
		out->fork = record.parent;
	}
	return true;
}
