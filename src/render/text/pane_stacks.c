/* The screen that a row of `top` opens to. */
#include "base/text.h"
#include "render/text/pane.h"
#include "render/text/printed.h"
#include "render/text/stack_text.h"

static void print_group_stacks(const struct pane *pane, FILE *out, const struct group *group)
{
	struct report *report = pane->report;
	const struct profile_row *culprit =
		pane->request.view == PANE_CAUSES ? cause_culprit(report, group) : NULL;
	const struct row_reason *reason = culprit ? &culprit->key.reason : NULL;
	const struct origin *origin =
		pane->request.view == PANE_CAUSES ? cause_origin(report, group) : NULL;

	print_stack_list(report, out, &group->parts, true);
	if (origin) {
		fprintf(out, "\nIt was %s ", origin_words(origin));
		text_print(out, origin->comm, NULL);
		fputc('\n', out);
		stack_print(out, origin->stack, 4);
	}
	if (!reason || !reason->by_stack)
		return;
	fprintf(out, "\n%s by ", reason->kind == CAUSE_LOCK ? "Held" : "Ended");
	text_print(out, reason->by_name, NULL);
	fprintf(out, " %u\n", culprit->by_tid);
	stack_print(out, reason->by_stack, 4);
}

static void print_crowd_stack(FILE *out, const struct open_call *call)
{
	bool has_kernel_frames = call->blocked_at->user == call->stack;

	fputc('\n', out);
	stack_print(out, has_kernel_frames ? call->blocked_at : call->stack, 4);
}

const char *pane_stacks(const struct pane *pane, const struct entry *row)
{
	return PRINTED(pane->report, out, fputs(pane->titles, out); fputs(row->text, out);
		       row->group ? print_group_stacks(pane, out, row->group)
				  : print_crowd_stack(out, row->crowd->first));
}
