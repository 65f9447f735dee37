/* The warnings at the head of the page, and the notes at its foot. */
#include <inttypes.h>

#include "base/numbers.h"
#include "base/units.h"
#include "render/html/summary.h"
#include "render/losses.h"

#define MAX_DEATHS_SHOWN 3

PRINTF_LIKE(3) static void say(const struct page *page, json_t *list, const char *format, ...)
{
	char text[MAX_TEXT_BYTES + 2];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	page->report->ran_out_of_memory |= json_array_append_new(list, page_text(text, false)) < 0;
}

json_t *page_warnings(const struct page *page, const char *damage)
{
	json_t *list = json_array();

	for (size_t i = 0; i != min_u64(page->report->signals.sorted.count, MAX_DEATHS_SHOWN);
	     i++) {
		const struct signal_row *row = page->report->signals.sorted.items[i];

		if (row->has_killed)
			say(page, list, "%s (pid %u) was killed by %s.", row->comm, row->pid,
			    row->cause.text);
	}
	if (page->report->info->content_bytes)
		say(page, list,
		    "Recorded with -s: calls show contents of buffers, which may be secret.");
	if (page->report->info->trigger && *page->report->info->trigger)
		say(page, list, "Written because: %s.", page->report->info->trigger);
	if (damage)
		say(page, list, "The file was read in part: %s.", damage);
	for (enum loss_kind kind = 0; kind < LOSS_KINDS; kind++)
		if (correlator_totals(page->report->correlator)->lost[kind])
			say(page, list, "%s %s.",
			    format_count(correlator_totals(page->report->correlator)->lost[kind])
				    .text,
			    loss_text(kind)->what);
	if (*page->report->info->filter)
		say(page, list, "Recorded with the filter %s.", page->report->info->filter);
	if (*page->report->filter->description)
		say(page, list, "Only calls that pass the filter %s are shown.",
		    page->report->filter->description);
	if (report_uses_io_uring(page->report))
		say(page, list,
		    "The program uses io_uring, whose operations are not shown here: the text "
		    "report lists them.");
	return list;
}

json_t *page_notes(const struct page *page)
{
	json_t *list = json_array();

	say(page, list, "Time is cut into slots of %s, and a selected range snaps to them.",
	    format_duration(1ULL << page->slot_shift).text);
	if (page->tables[TABLE_CALLS].values.count)
		say(page, list,
		    "A call counts in the slot where it began; its time counts where it passed.");
	if (page->tables[TABLE_SAMPLES].values.count)
		say(page, list, "Each sample weighs as much as its period, as in perf report.");
	if (page->report->info->sample_hz && !page_is_profile(page))
		say(page, list,
		    "Time in user code goes to the stack of the next timer sample (%" PRIu32
		    " Hz), or to " NO_STACK_FRAME " if none follows.",
		    page->report->info->sample_hz);
	if (page->report->info->is_sampled)
		say(page, list,
		    "The recording was sampled: its times are estimates, and it has no single "
		    "calls.");
	if (page->report->info->is_summary)
		say(page, list,
		    "The recording holds sums, each placed at the time when it was taken.");
	if (!page->report->info->has_switches && page->rows.values.count)
		say(page, list,
		    "The recording has no context switches, so time in calls counts as "
		    "neither CPU nor blocked.");
	if (page->slowest.values.count)
		say(page, list,
		    "The slowest calls come from the %zu slowest of each syscall, and "
		    "from its %zu slowest in each lane.",
		    page->slowest_kept, page->slowest_kept_of_lane);
	if (page->merged_threads)
		say(page, list, "The %" PRIu32 " least active threads share one lane.",
		    page->merged_threads);
	if (page->report->profile.has_other_targets)
		say(page, list, "There were too many files to name: later ones count as %s.",
		    OTHER_TARGETS);
	if (page->least_share > 0)
		say(page, list,
		    "Stacks and files with less than %.3g%% of the time and of the calls are "
		    "merged into " SMALLER_STACKS " and %s, except for up to %s paths that failed. "
		    "Totals are exact.",
		    100 * page->least_share, OTHER_TARGETS,
		    format_count((uint64_t)(1 / page->least_share)).text);
	return list;
}
