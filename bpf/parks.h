/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Says where goroutines are parked. One that sleeps, or waits for a mutex or a channel, makes no
 * call and blocks no thread. So those that may be waited for are watched: the main one, and any
 * that has read something. Whenever a thread of their process blocks, it looks at them.
 */
#pragma once

#include "bpf/rings.h"
#include "bpf/walk.h"

#define WATCH_LISTS 64
#define WATCHED 128
#define WATCH_WAYS 4
#define MAIN_GOROUTINE 1
#define G_WAITING 4
#define PARK_FRAMES 128
#define PARKS_PER_LOOK 16
/* A goroutine keeps its place against a newer one for this long. */
#define WATCH_NS 10000000000ULL
/* A list's looks read the program's memory at this rate, and so many times at once. */
#define READ_PERIOD_NS 4000ULL
#define READ_BURST 8000

struct watched {
	__u64 g; /* 0 for a free place */
	__u64 id;
	__u64 since_ns;
	__u64 sent_state; /* a hash of the g as it was last reported parked, or 0 */
	__u64 pid;
};

/* Processes may share one. CPUs race for it, so a g is believed only if it has the right id. */
struct watch_list {
	__u64 paid_ns;
	struct watched places[WATCHED];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, WATCH_LISTS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct watch_list));
} watch_lists SEC(".maps");

INLINE struct watch_list *watch_list_of(const struct scratch *s)
{
	__u32 index = s->pid % WATCH_LISTS;

	return bpf_map_lookup_elem(&watch_lists, &index);
}

INLINE bool watches_goroutines(void)
{
	return settings.follows_switches && settings.walk != WALK_NEVER && !settings.summary &&
	       !settings.lacks_call_hooks;
}

/* The main goroutine has the first place. Any other has its own, a free one, or the oldest. */
INLINE struct watched *find_place(struct watch_list *list, __u64 id, __u32 pid)
{
	struct watched *best = list->places;

	for (__u64 way = 0; way < WATCH_WAYS && id != MAIN_GOROUTINE; way++) {
		struct watched *place =
			&list->places[bounded(1 + (mix(id, 0) + way) % (WATCHED - 1), WATCHED - 1)];

		if (place->id == id && place->pid == pid)
			return place;
		if (!way || (best->g && (!place->g || place->since_ns < best->since_ns)))
			best = place;
	}
	return best;
}

/* For the goroutine whose call this is. One that stops being watched has found no input. */
GLOBAL int watch_goroutine(struct scratch *s, __u64 g, int is_watched)
{
	if (!s || !read_g(s, g, NULL))
		return 0;

	struct watch_list *list = watch_list_of(s);
	__u64 id = goroutine_id(s);

	if (!list || !id)
		return 0;

	struct watched *place = find_place(list, id, s->pid);

	if (place->id == id && place->pid == s->pid) {
		place->g = is_watched ? g : 0;
	} else if (is_watched) {
		__u64 now_ns = bpf_ktime_get_ns();

		if (!place->g || id == MAIN_GOROUTINE || now_ns - place->since_ns > WATCH_NS)
			*place = (struct watched){ g, id, now_ns, 0, s->pid };
	}
	return 0;
}

/*
 * Reads a g into s->g. Returns 0 unless it is parked. The hash covers a counter that the runtime
 * raises whenever a goroutine stops running, so it also tells two parks at one place apart.
 */
GLOBAL __u64 parked_state(struct scratch *s, __u64 g)
{
	if (!s)
		return 0;
	s->park_reads++;
	bpf_probe_read_user(s->g, sizeof(s->g), (void *)g);
	if (s->g[G_M] || (goroutine_status(s) & ~G_SCANNED) != G_WAITING)
		return 0;

	__u64 state = 0;

#pragma unroll
	for (int i = G_SAVED_SP; i < G_WORDS; i++)
		state = mix(state, s->g[i]);
	return state | 1;
}

/* Go keeps frame pointers, and the outermost frame's is 0. */
static long take_parked_frame(__u32 index, void *context)
{
	struct scratch *s = *(struct scratch **)context;
	struct stack_record *record = (void *)s->record;
	struct walk *walk = &s->walk;
	__u64 frame[2];

	record->frames[bounded(index, PARK_FRAMES - 1)] = walk->pc;
	walk->frame_count = index + 1;
	walk->offsets_hash = mix(walk->offsets_hash, walk->pc);
	if (walk->fp < walk->goroutine_low || walk->fp >= walk->goroutine_high ||
	    bpf_probe_read_user(frame, sizeof(frame), (void *)walk->fp))
		return STOP;
	walk->goroutine_low = walk->fp + sizeof(frame);
	walk->fp = frame[0];
	walk->pc = frame[1];
	return GO_ON;
}

/* For the parked g in s->g. Returns 0 if it has gone on meanwhile, or the ring is full. */
GLOBAL __u64 parked_stack(struct scratch *s, __u64 g, __u64 state, __u64 space)
{
	if (!s)
		return 0;

	struct stack_record *record = (void *)s->record;
	struct scratch *context = s;
	struct walk *walk = &s->walk;

	walk->pc = s->g[G_SAVED_PC];
	walk->fp = s->g[G_SAVED_FP] ?: s->g[G_SAVED_FP - 1];
	walk->goroutine_low = s->g[G_STACK_LOW];
	walk->goroutine_high = s->g[G_STACK_HIGH];
	walk->offsets_hash = space;
	bpf_loop(PARK_FRAMES, take_parked_frame, &context, 0);
	s->park_reads += walk->frame_count;

	__u64 id = walk->offsets_hash | ID_IS_HASH;

	if (parked_state(s, g) != state)
		return 0;
	if (was_sent(id))
		return id;
	*record = (struct stack_record){
		.id = id,
		.frame_count = walk->frame_count,
		.result = walk->fp || walk->frame_count == PARK_FRAMES ? WALKED_PART : WALKED_WHOLE,
	};
	set_header(&record->header, s, RECORD_STACK, bpf_ktime_get_ns());
	if (!send_record(s, sizeof(*record) + 8 * walk->frame_count, false))
		return 0;
	mark_sent(id);
	return id;
}

/* Returns whether it took a stack. What cannot be sent now is tried again at the next look. */
GLOBAL int look_at_goroutine(struct scratch *s, struct watched *place, __u64 space)
{
	if (!s || !place)
		return 0;

	struct park_record record = { .goroutine = place->id };
	__u64 g = place->g;
	__u64 state = parked_state(s, g);

	if (goroutine_id(s) != record.goroutine)
		place->g = state = 0;
	if (state == place->sent_state)
		return 0;
	if (state && !(record.stack_id = parked_stack(s, g, state, space)))
		return 1;
	set_header(&record.header, s, RECORD_PARK, bpf_ktime_get_ns());
	if (send(s, &record.header, sizeof(record), false))
		place->sent_state = state;
	return state != 0;
}

struct look {
	struct scratch *s;
	struct watch_list *list;
	__u64 space;
};

static long look_at_place(__u32 index, struct look *look)
{
	struct scratch *s = look->s;
	struct watched *place = &look->list->places[bounded(index, WATCHED - 1)];

	if (place->g && place->pid == s->pid)
		s->park_stacks += look_at_goroutine(s, place, look->space);
	return stop_if(s->park_stacks >= PARKS_PER_LOOK);
}

GLOBAL int look_at_goroutines(struct scratch *s, __u64 space)
{
	struct look look = { s, s ? watch_list_of(s) : NULL, space };
	__u64 now_ns = bpf_ktime_get_ns();

	if (!s || !look.list || look.list->paid_ns > now_ns + READ_BURST * READ_PERIOD_NS)
		return 0;
	s->park_reads = 1;
	s->park_stacks = 0;
	bpf_loop(WATCHED, look_at_place, &look, 0);
	if (look.list->paid_ns < now_ns)
		look.list->paid_ns = now_ns;
	look.list->paid_ns += s->park_reads * READ_PERIOD_NS;
	return 0;
}
