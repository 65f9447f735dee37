/* Java's frames, in the HotSpot JVM. */
#include "base/numbers.h"
#include "runtimes/hotspot/jvm.h"

#define MAX_CACHED_BYTES (16 * MIB)
#define MIN_CONFIRMING_FRAMES 3

/* The layout is published empty, since the JVM has yet to start when its library is mapped. */
static bool attach(struct runtime_process *process, const struct exports *exports, uint64_t bias)
{
	process->state = calloc(1, sizeof(struct jvm));
	process->layout.sees_frames = process->is_ready = true;
	if (!process->state || binary_machine(exports->sections.binary) != EM_X86_64 ||
	    !jvm_find_tables(process->state, exports, bias))
		return false;
	jvm_read_layout(process);
	return true;
}

static void detach(struct runtime_process *process)
{
	if (process->state)
		jvm_forget_sites(process->state);
	free(process->state);
}

/*
 * How many of a run's frames can be trusted. Away from a call that the JVM has a record of, a frame
 * may hold more than its size, and its caller is then a guess, which the callers must bear out.
 */
static uint32_t count_trusted(struct runtime_process *process, const struct runtime_frame *frames,
			      uint32_t count, bool is_finished)
{
	uint32_t first_guess = 0;

	for (uint32_t i = 0; i < count; i++) {
		const struct java_site *site = jvm_site(process, &frames[i]);

		if (!site)
			continue;
		if (!site->is_known_call && first_guess)
			return first_guess;
		if (!site->is_known_call)
			first_guess = i + 1;
		if (site->rebuilds_callers && i + 1 < count &&
		    frames[i + 1].flags == HOTSPOT_INTERPRETED)
			return i + 1;
	}
	if (first_guess && !is_finished && count < first_guess + MIN_CONFIRMING_FRAMES)
		return first_guess;
	return count;
}

/* Adds the run that starts at `*next`, and moves that past it. False if the stack ends in it. */
static bool add_run(struct runtime_process *process, const struct unmerged_stack *in,
		    uint32_t *next, struct merged_stack *out)
{
	const struct runtime_frame *frames = in->frames + *next;
	uint32_t count = 0;

	while (*next + count < in->frame_count && frames[count].flags != HOTSPOT_RUN_END)
		count++;

	bool is_finished = *next + count < in->frame_count && frames[count].code;
	uint32_t trusted = count_trusted(process, frames, count, is_finished);

	for (uint32_t i = 0; i < trusted; i++) {
		const struct java_site *site = jvm_site(process, &frames[i]);

		for (size_t j = 0; site && j < site->count; j++)
			merged_add_source(out, &site->frames[j]);
		if (!site)
			merged_add_unknown(out);
	}
	*next += count + 1;
	return is_finished && trusted == count;
}

/* The native walk has kept one address for each run, whose place the run takes. */
static void merge(struct runtime_process *process, const struct unmerged_stack *in,
		  struct merged_stack *out)
{
	struct jvm *jvm = process->state;
	uint32_t next = jvm_read_layout(process) ? 0 : in->frame_count;
	bool goes_on = true;

	if (jvm && jvm->awaits_counters && jvm_find_counters(process)) {
		jvm->awaits_counters = false;
		process_publish_layout(process);
	}
	if (jvm && jvm->cached_bytes > MAX_CACHED_BYTES)
		jvm_forget_sites(jvm);
	for (uint32_t i = 0; i < in->native_count && goes_on; i++) {
		if (!heap_of(jvm_layout(process), in->native[i])) {
			merged_add_native(out, in->native[i]);
		} else if (next < in->frame_count) {
			goes_on = add_run(process, in, &next, out);
		} else {
			merged_add_native(out, in->native[i]);
			goes_on = false;
		}
	}
	/* Where native code could not be unwound, its Java callers are known all the same. */
	while (goes_on && !in->is_whole && next < in->frame_count)
		goes_on = add_run(process, in, &next, out);
	out->is_cut |= !goes_on;
}

const struct runtime hotspot_runtime = {
	.kind = RUNTIME_HOTSPOT,
	.language = LANGUAGE_JAVA,
	.marker = "gHotSpotVMStructs",
	.attach = attach,
	.cross = jvm_cross,
	.merge = merge,
	.name_thread = jvm_name_thread,
	.detach = detach,
};
