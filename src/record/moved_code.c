#include "record/moved_code.h"

#include <sys/uio.h>

#define PROBES 8
#define PROBE_BYTES 256

int moved_code_follow(const struct process *process, const struct move_record *move,
		      uint64_t time_ns, const struct sink *sink, struct cb_error *err)
{
	/* The sink changes the process's mappings. */
	scoped(mappings) struct mappings *before =
		process ? mappings_share(process->mappings) : NULL;
	uint64_t size = align_up(move->size, getpagesize());

	for (uint64_t done = 0; done < size;) {
		const struct mapping *source = mappings_find(before, move->from + done);
		struct event event = { .kind = EVENT_MMAP,
				       .pid = move->header.pid,
				       .tid = move->header.pid,
				       .time_ns = time_ns,
				       .mmap = { move->to + done, size - done, 0, { "//anon" } } };

		/* Whatever it is, it is no longer the code that was there. */
		if (!source)
			return mappings_find(before, move->to) ? sink_write(sink, &event, err) : 0;
		event.mmap.module = source->module->id;
		event.mmap.file_offset = source->file_offset + move->from + done - source->start;
		/* The last mapping takes any growth. */
		if (source->end - move->from < move->former_size &&
		    mappings_find(before, source->end))
			event.mmap.size = min_u64(size, source->end - move->from) - done;
		TRY(sink_write(sink, &event, err));
		done += event.mmap.size;
	}
	return 0;
}

enum likeness {
	DIFFERENT,
	SAME,
	PROCESS_IS_GONE
};

static enum likeness compare(uint32_t pid, const struct mmap_event *mmap,
			     const struct binary *binary, uint64_t file_offset)
{
	uint8_t ours[PROBE_BYTES], theirs[PROBE_BYTES];
	bool has_code = false;

	for (uint64_t i = 0; i < PROBES; i++) {
		uint64_t at = mmap->size / PROBES * i;
		struct iovec local = { theirs, sizeof(theirs) };
		struct iovec remote = { (void *)(mmap->start + at), sizeof(theirs) };

		if (process_vm_readv(pid, &local, 1, &remote, 1, 0) != sizeof(theirs))
			return errno == ESRCH ? PROCESS_IS_GONE : DIFFERENT;
		if (!binary_read(binary, file_offset + at, ours, sizeof(ours)) ||
		    memcmp(ours, theirs, sizeof(ours)) != 0)
			return DIFFERENT;
		has_code |= memcmp(ours, ours + 1, sizeof(ours) - 1) != 0;
	}
	return has_code ? SAME : DIFFERENT;
}

void moved_code_recognise_copy(struct binaries *binaries, const struct process *process,
			       struct mmap_event *mmap)
{
	if (!module_id_is_anonymous(&mmap->module))
		return;

	/* In a process that we attach to, only what sticks out of the copy is left of the file. */
	const struct mapping *file = process_mapping(process, mmap->start);

	if (!file || file->module->is_anonymous)
		file = process_mapping(process, mmap->start - 1);

	const struct cached_binary *entry =
		file ? binaries_peek(binaries, &file->module->id) : NULL;

	if (!entry || !entry->binary || !binary_is_program(entry->binary))
		return;

	uint64_t file_offset = mmap->start - file->start + file->file_offset;
	enum likeness likeness = compare(process->public.pid, mmap, entry->binary, file_offset);

	/* Unlike a library, a program is never unloaded to make room for other code. */
	if (likeness == SAME ||
	    (likeness == PROCESS_IS_GONE && mmap->start + mmap->size <= file->end)) {
		mmap->module = file->module->id;
		mmap->file_offset = file_offset;
	}
}
