/*
 * A capture has one address space and no inlining. So an address is made up for each function of
 * each frame: from the top, the kernel's bit, the module, the frame and the function.
 */
#include <unistr.h>

#include "base/numbers.h"
#include "base/text.h"
#include "formats/optick/encoder.h"

#define FRAME_SHIFT 8
#define MODULE_SHIFT 40
#define MAX_FUNCTIONS (1 << FRAME_SHIFT)

static uint64_t module_base(const void *entry)
{
	const struct module *module = *(const struct module *const *)intern_key(entry);

	return (module && module->is_kernel ? OPTICK_KERNEL_BIT : 0) | (intern_index(entry) + 1)
									       << MODULE_SHIFT;
}

static uint32_t function_count(const struct frame *frame)
{
	return min_u64(frame->location_count ?: 1, MAX_FUNCTIONS);
}

/* `function` counts from the outermost. */
static uint64_t address_of(struct optick_encoder *to, const struct frame *frame, uint32_t function)
{
	const void *module = intern(&to->modules, &frame->module, sizeof(frame->module), NULL);

	to->is_out_of_memory |= !module;
	return (module ? module_base(module) : 0) |
	       (frame->kind == CODE_KERNEL ? OPTICK_KERNEL_BIT : 0) |
	       (uint64_t)frame->index << FRAME_SHIFT | function;
}

static bool place_stack(struct optick_encoder *to, const struct stack *stack)
{
	struct address_run *run = &to->runs.items[stack->index];

	if (run->count)
		return true;
	run->first = to->addresses.count;
	if (stack->state == STACK_INCOMPLETE &&
	    !vec_push(&to->addresses, OPTICK_INCOMPLETE_ADDRESS))
		return false;
	for (uint32_t i = stack->count; i--;) {
		const struct frame *frame = stack->frames[i];

		to->used_frames.items[frame->index] = true;
		for (uint32_t function = 0; function < function_count(frame); function++)
			if (!vec_push(&to->addresses, address_of(to, frame, function)))
				return false;
	}
	run->count = to->addresses.count - run->first;
	return true;
}

bool optick_place_stacks(struct optick_encoder *to)
{
	const struct stacks *stacks = correlator_stacks(to->contents->correlator);

	if (!vec_cover(&to->runs, stacks_count(stacks)) ||
	    !vec_cover(&to->used_frames, frames_count(stacks)))
		return false;
	vec_for_each(thread, &to->contents->pack.threads)
		vec_for_each(seen, &thread->occurrences)
			if (!place_stack(to, seen->stack))
				return false;
	return true;
}

static void put_wide_text(struct optick_encoder *to, const char *text)
{
	scoped(free) char *valid = text_to_utf8(text);
	size_t count = 0;
	scoped(free) uint16_t *units =
		valid ? u8_to_u16((uint8_t *)valid, strlen(valid) + 1, NULL, &count) : NULL;

	if (!units) {
		to->is_out_of_memory = true;
		return;
	}
	optick_put32(to, (count - 1) * sizeof(*units));
	optick_put(to, units, (count - 1) * sizeof(*units));
}

static void put_symbol(struct optick_encoder *to, uint64_t address, struct source_location location)
{
	optick_put64(to, address);
	put_wide_text(to, location.function);
	put_wide_text(to, location.file);
	optick_put32(to, location.line);
}

void optick_put_symbols(struct optick_encoder *to)
{
	const struct stacks *stacks = correlator_stacks(to->contents->correlator);
	uint32_t count = 1;

	optick_put32(to, to->modules.values.count);
	intern_for_each(char, entry, &to->modules) {
		const struct module *module = *(const struct module *const *)intern_key(entry);

		optick_put_text(to, module ? module->id.path : "[unknown]");
		optick_put64(to, module_base(entry));
		optick_put64(to, 1ULL << MODULE_SHIFT);
	}
	for (size_t i = 0; i < frames_count(stacks); i++)
		count += to->used_frames.items[i] ? function_count(frames_at(stacks, i)) : 0;
	optick_put32(to, count);
	put_symbol(to, OPTICK_INCOMPLETE_ADDRESS, (struct source_location){ "[incomplete]", "" });
	for (size_t i = 0; i < frames_count(stacks); i++) {
		const struct frame *frame = frames_at(stacks, i);

		for (uint32_t k = 0; to->used_frames.items[i] && k < function_count(frame); k++)
			put_symbol(to, address_of(to, frame, k),
				   frame->location_count
					   ? frame->locations[frame->location_count - 1 - k]
					   : (struct source_location){ frame->name, "" });
	}
}

/* A sample counts even without frames. */
static bool is_listed(const struct optick_encoder *to, const struct occurrence *seen,
		      bool of_switches)
{
	return (seen->reason == REASON_SWITCH) == of_switches &&
	       (seen->reason == REASON_AUTO_SAMPLE || to->runs.items[seen->stack->index].count);
}

uint64_t optick_stack_words(const struct optick_encoder *to, bool of_switches)
{
	uint64_t words = of_switches ? 3 * to->contents->wake_ups.count : 0;

	vec_for_each(thread, &to->contents->pack.threads)
		vec_for_each(seen, &thread->occurrences)
			if (is_listed(to, seen, of_switches))
				words += 3 + to->runs.items[seen->stack->index].count;
	return words;
}

void optick_put_stacks(struct optick_encoder *to, bool of_switches)
{
	optick_put32(to, optick_stack_words(to, of_switches));
	for (size_t i = 0; of_switches && i < to->contents->wake_ups.count; i++) {
		optick_put64(to, to->tids.items[to->contents->wake_ups.items[i].thread_index]);
		optick_put64(to, to->contents->wake_ups.items[i].time_ns);
		optick_put64(to, 0);
	}
	vec_for_each(thread, &to->contents->pack.threads) {
		vec_for_each(seen, &thread->occurrences) {
			struct address_run run = to->runs.items[seen->stack->index];

			if (!is_listed(to, seen, of_switches))
				continue;
			optick_put64(to, to->tids.items[seen->thread->index]);
			optick_put64(to, seen->time_ns);
			optick_put64(to, run.count);
			if (run.count)
				optick_put(to, to->addresses.items + run.first,
					   run.count * sizeof(uint64_t));
		}
	}
}
