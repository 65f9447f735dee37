#include "resolve/names/jit.h"

#include <signal.h>

#include "base/numbers.h"
#include "base/scoped.h"
#include "binary/perf_map.h"
#include "binary/perf_map_home.h"

#define MAX_PROCESSES 256
/* Over all processes. */
#define MAX_FRAMES (64 * KIB)
#define MAX_MAP_BYTES (12 * MIB)
/* Read at one time, while events wait; and when there will be no other time. */
#define STEP_BYTES (8 * MIB)
#define LAST_STEP_BYTES (128 * MIB)
#define REREAD_NS NS_PER_MS

struct jit_frame {
	uint64_t address;
	const struct module *module;
	bool is_exact;
	bool is_named;
	uint32_t name_hash;
};

struct jit {
	uint32_t pid;
	struct perf_map_home *home; /* NULL when out of memory */
	struct perf_map map;
	int fd;
	uint64_t read_ns;
	bool is_behind;		/* a line that is still unread may overrule those that we have */
	uint64_t lines_applied; /* to all of `frames` */
	VEC(struct jit_frame) frames;
	struct map frame_set; /* the same frames, by hash */
};

static void forget_frames(struct jit *jit)
{
	vec_deinit(&jit->frames);
	map_deinit(&jit->frame_set, NULL);
}

static void jit_destroy(void *value)
{
	struct jit *jit = value;

	forget_frames(jit);
	perf_map_deinit(&jit->map);
	perf_map_home_destroy(jit->home);
	cleanup_fd(&jit->fd);
	free(jit);
}

void jit_names_deinit(struct jit_names *jits)
{
	map_deinit(&jits->by_pid, jit_destroy);
}

void jit_names_forget(struct jit_names *jits)
{
	map_for_each(slot, &jits->by_pid)
		forget_frames(slot->value);
	jits->frame_count = 0;
}

int jit_names_watch(struct jit_names *jits, const struct event *mmap, struct cb_error *err)
{
	if (map_get(&jits->by_pid, mmap->pid) || jits->by_pid.count == MAX_PROCESSES)
		return 0;

	struct jit *jit = map_add_zeroed(&jits->by_pid, mmap->pid, sizeof(*jit));

	if (!jit)
		return error_no_memory(err);
	jit->pid = mmap->pid;
	jit->fd = -1;
	/* A forked child runs JIT code that it has never mapped. */
	if (mmap->kind == EVENT_MMAP && mmap->mmap.perf_map_home)
		jit->home = perf_map_home_copy(mmap->mmap.perf_map_home);
	else
		jit->home = perf_map_home_create(NULL, mmap->pid, mmap->time_ns,
						 (struct perf_map_owner){});
	return 0;
}

/* It is opened anew each time, since it may have been replaced. One that was deleted is kept. */
static void read_map(struct jit *jit, uint64_t time_ns, bool is_final)
{
	/* The process may end before we come to its events. Its last line is then whole. */
	bool has_ended = is_final || (kill(jit->pid, 0) < 0 && errno == ESRCH);
	int fd = jit->home ? perf_map_home_open(jit->home) : -1;

	jit->read_ns = time_ns;
	if (fd >= 0) {
		cleanup_fd(&jit->fd);
		jit->fd = fd;
	}
	if (jit->fd >= 0)
		jit->is_behind = !perf_map_update(
			&jit->map, jit->fd, is_final ? LAST_STEP_BYTES : STEP_BYTES, has_ended);
}

static int name_frame(struct jit_names *jits, struct jit *jit, struct jit_frame *frame,
		      uint64_t first_line, const struct event *cause, struct cb_error *err)
{
	const struct perf_map_line *line = perf_map_find(
		&jit->map, instruction_offset(frame->address, frame->is_exact), first_line);
	char name[MAX_NAME_BYTES];

	if (!line || (frame->is_named && frame->name_hash == line->name_hash) ||
	    !perf_map_read_name(line, jit->fd, name))
		return 0;
	frame->is_named = true;
	frame->name_hash = line->name_hash;
	return send_name(jits->next, cause,
			 (struct name_event){ frame->module->id, frame->address, frame->is_exact,
					      &(struct source_location){ name, "", 0 }, 1 },
			 err);
}

static int apply_new_lines(struct jit_names *jits, struct jit *jit, uint64_t time_ns,
			   struct cb_error *err)
{
	struct event cause = { .pid = jit->pid, .tid = jit->pid, .time_ns = time_ns };

	if (jit->is_behind || jit->lines_applied == perf_map_line_count(&jit->map))
		return 0;
	vec_for_each(frame, &jit->frames)
		TRY(name_frame(jits, jit, frame, jit->lines_applied, &cause, err));
	jit->lines_applied = perf_map_line_count(&jit->map);
	return 0;
}

/* Timer samples hit ever new addresses. Calls come back, and are then named again. */
static void limit_frames(struct jit_names *jits)
{
	struct jit *largest = NULL;

	if (jits->frame_count < MAX_FRAMES)
		return;
	map_for_each(slot, &jits->by_pid) {
		struct jit *jit = slot->value;

		if (!largest || jit->frames.count > largest->frames.count)
			largest = jit;
	}
	if (!largest)
		return;
	jits->frame_count -= largest->frames.count;
	jits->resets++;
	forget_frames(largest);
}

static void limit_maps(struct jit_names *jits)
{
	struct perf_map *largest = NULL;
	size_t total = 0;

	map_for_each(slot, &jits->by_pid) {
		struct perf_map *map = &((struct jit *)slot->value)->map;

		total += perf_map_bytes(map);
		if (!largest || perf_map_bytes(map) > perf_map_bytes(largest))
			largest = map;
	}
	if (total > MAX_MAP_BYTES)
		perf_map_shrink(largest);
}

int jit_names_frame(struct jit_names *jits, const struct wanted_frame *wanted, struct cb_error *err)
{
	const struct event *event = wanted->event;
	struct jit_frame frame = { wanted->offset, wanted->mapping->module, wanted->is_exact };
	uint64_t key = hash_add((uintptr_t)frame.module + frame.is_exact, frame.address);

	TRY(jit_names_watch(jits, event, err));

	struct jit *jit = map_get(&jits->by_pid, event->pid);

	if (!jit || map_get(&jit->frame_set, key))
		return 0;
	limit_frames(jits);
	if (!vec_push(&jit->frames, frame) || !map_put(&jit->frame_set, key, jit))
		return error_no_memory(err);
	jits->frame_count++;
	if (!jit->read_ns || event->time_ns - jit->read_ns >= REREAD_NS) {
		read_map(jit, event->time_ns, false);
		limit_maps(jits);
	}
	if (jit->is_behind) {
		jit->lines_applied = 0;
		return 0;
	}
	return name_frame(jits, jit, &jit->frames.items[jit->frames.count - 1], 0, event, err);
}

int jit_names_poll(struct jit_names *jits, const struct event *tick, struct cb_error *err)
{
	map_for_each(slot, &jits->by_pid) {
		struct jit *jit = slot->value;

		if (!jit->frames.count)
			continue;
		read_map(jit, tick->time_ns, false);
		TRY(apply_new_lines(jits, jit, tick->time_ns, err));
		limit_maps(jits);
	}
	return 0;
}

int jit_names_finish(struct jit_names *jits, const struct event *end, struct cb_error *err)
{
	struct jit *jit = map_remove(&jits->by_pid, end->pid);
	int rc = 0;

	if (!jit)
		return 0;
	if (jit->frames.count) {
		read_map(jit, end->time_ns, true);
		rc = apply_new_lines(jits, jit, end->time_ns, err);
	}
	jits->frame_count -= jit->frames.count;
	jit_destroy(jit);
	return rc;
}
