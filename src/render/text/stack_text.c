#include "render/text/stack_text.h"

#include "analysis/frames.h"
#include "analysis/groups.h"
#include "analysis/runtime_frames.h"
#include "base/numbers.h"
#include "base/text.h"
#include "render/text/layout.h"
#include "render/text/printed.h"

#define MAX_NAME_BYTES 64
#define MAX_SOURCE_LINES 3
#define ARROW " > "
#define GAP_MARK "…"

static const char INCOMPLETE[] = "(incomplete)";

/* One function of a path. */
struct step {
	const char *name;
	const struct source_location *location; /* NULL for a frame without a name */
	size_t package_length;			/* see frame_package_length() */
	bool is_libc;
	bool is_application;
	bool is_interpreted;
	bool shows_line;
	bool is_dropped;
	uint32_t repeats;
	size_t width; /* 0 until it is needed */
};

struct steps {
	struct step *items; /* root first */
	size_t count;
	size_t capacity;
	size_t columns;
	size_t lines; /* that they are to fit in */
};

/* The index past the outermost frame worth showing: `main`, or a thread's own function. */
static uint32_t outer_end(const struct stack *stack)
{
	uint32_t end = stack->count;

	for (uint32_t i = end; i > 0 && i + 5 > end; i--)
		if (!strcmp(stack->frames[i - 1]->name, "main"))
			return i;
	if (stack->state != STACK_COMPLETE)
		return end;
	if (end > 1 && stack_is_goroutine(stack))
		return end - 1;
	if (end > 2 && frame_is_libc(stack->frames[end - 2]))
		end--;
	while (end && frame_is_libc(stack->frames[end - 1]))
		end--;
	return end ? end : stack->count;
}

/* Above a syscall, the C library's own frames say no more than the one that was called. */
static uint32_t inner_start(const struct stack *stack, uint32_t end)
{
	uint32_t start = 0;

	if (stack->frames[0]->is_exact)
		return 0;
	while (start + 1 < end && frame_is_syscall_wrapper(stack->frames[start]) &&
	       frame_is_syscall_wrapper(stack->frames[start + 1]))
		start++;
	return start + 1 < end ? start : 0;
}

static bool add_step(struct steps *steps, struct step step)
{
	struct step *last = steps->count ? &steps->items[steps->count - 1] : NULL;

	if (!last || last->name != step.name)
		return vec_push(steps, step);
	last->location = step.location;
	last->package_length = step.package_length;
	last->repeats++;
	return true;
}

static bool list_steps(struct report *report, const struct stack *stack, bool merges_leaf,
		       struct steps *steps)
{
	uint32_t end = outer_end(stack);
	uint32_t start = inner_start(stack, end);
	bool is_managed = stack_has_managed_code(stack);
	bool ok = true;

	for (uint32_t i = end; i-- > start;) {
		const struct frame *frame = stack->frames[i];
		struct step step = { frame->name, .is_libc = frame_is_syscall_wrapper(frame),
				     .repeats = 1 };
		bool is_machinery = is_managed && frame->kind == CODE_NATIVE;
		bool hides_inlines = step.is_libc || (frame->is_exact && merges_leaf);

		if (!frame->location_count) {
			if (frame->is_exact)
				step.name = function_or_module(report, frame);
			ok &= add_step(steps, step);
		}
		for (uint32_t k = frame->location_count; k--;) {
			step.location = &frame->locations[k];
			step.name = step.location->function;
			step.is_application =
				!is_machinery && location_is_application(frame, step.location);
			step.package_length = k ? 0 : frame_package_length(frame);
			step.is_interpreted = frame->kind == CODE_INTERPRETED;
			ok &= add_step(steps, step);
			if (hides_inlines)
				break;
		}
	}
	return ok;
}

/*
 * An application that was installed, as by pip or npm, looks like the libraries that it uses. So
 * the place at which the stack leaves each package is kept as if it were the application's.
 */
static void keep_each_package(struct steps *steps)
{
	const struct step *inner = NULL;

	for (size_t i = steps->count; i--;) {
		struct step *step = &steps->items[i];

		if (!step->package_length)
			continue;
		step->is_application = !inner || inner->package_length != step->package_length ||
				       strncmp(inner->location->file, step->location->file,
					       step->package_length) != 0;
		inner = step;
	}
}

static bool has_line(const struct step *step)
{
	return step->location && step->location->line && !step->is_libc &&
	       !starts_with(step->location->file, "/usr/include/");
}

/* The application's line that is nearest to the leaf, or else any; of interpreted code, the last
 * few. */
static void choose_lines(struct steps *steps)
{
	size_t chosen = 0;

	for (size_t i = steps->count; i-- && chosen < MAX_SOURCE_LINES;) {
		struct step *step = &steps->items[i];

		step->shows_line =
			step->is_application && has_line(step) && (!chosen || step->is_interpreted);
		chosen += step->shows_line;
	}
	for (size_t i = steps->count; i-- && !chosen;)
		chosen = steps->items[i].shows_line = has_line(&steps->items[i]);
}

struct step_text {
	char text[256];
};

static struct step_text step_text(const struct step *step)
{
	const char *name = function_without_import_path(step->name);
	const char *arguments =
		strlen(name) > MAX_NAME_BYTES && !strstr(name, ".(") ? strchr(name + 1, '(') : NULL;
	int bytes = whole_prefix(
		name, min_u64(arguments ? (size_t)(arguments - name) : SIZE_MAX, MAX_NAME_BYTES));
	struct step_text out;
	char *end =
		out.text + sprintf(out.text, "%.*s%s", bytes, name, name[bytes] ? GAP_MARK : "");

	if (step->repeats > 1)
		end += sprintf(end, " ×%u", step->repeats);
	if (step->shows_line && step->location) {
		const char *file = basename(step->location->file);

		sprintf(end, " (%.*s:%u)", whole_prefix(file, MAX_NAME_BYTES), file,
			step->location->line);
	}
	return out;
}

/* Lays the steps out in lines and returns their number. It prints only if `out` is not NULL. */
static size_t lay_out(struct steps *steps, const struct path_style *style, FILE *out)
{
	size_t room = steps->columns - style->indent;
	size_t used = style->comm ? shown_width(style->comm) + 2 : 0;
	size_t lines = 1;

	for (size_t i = 0; i < steps->count && (out || lines <= steps->lines); i++) {
		struct step *step = &steps->items[i];

		if (step->is_dropped && i && step[-1].is_dropped)
			continue;
		if (!step->is_dropped && !step->width)
			step->width = shown_width(step_text(step).text);

		size_t width = (step->is_dropped ? 1 : step->width) + (i ? strlen(ARROW) : 0);

		if (i && used + width > room) {
			if (out)
				fprintf(out, "\n%*s", (int)style->indent, "");
			used = 0;
			lines++;
		}
		used += width;
		if (out) {
			fputs(i ? ARROW : "", out);
			text_print(out, step->is_dropped ? GAP_MARK : step_text(step).text, NULL);
		}
	}
	return lines;
}

/* Of the libraries' frames, only the leaf and what the application called last are left. */
static void drop_libraries(struct steps *steps)
{
	size_t called = steps->count;

	while (called && !steps->items[called - 1].is_application)
		called--;
	for (size_t i = 0; called && i + 1 < steps->count; i++) {
		struct step *step = &steps->items[i];

		step->is_dropped = !step->is_application && step->name != INCOMPLETE &&
				   (i != called || !step->location);
	}
}

/* Drops the libraries' frames and those without names first, and then those nearest to the root. */
static void shorten(struct steps *steps, const struct path_style *style)
{
	const size_t kept_at_leaf = 3;
	size_t most_steps = steps->lines * steps->columns / (strlen(ARROW) + 1);
	size_t named = 0;

	vec_for_each(step, steps)
		named += step->location && !step->is_libc;
	/* Bare offsets, or the C library's inner workings, are not worth more than a line. */
	if (!named)
		steps->lines = 1;
	if (lay_out(steps, style, NULL) > 1)
		drop_libraries(steps);
	if (lay_out(steps, style, NULL) <= steps->lines)
		return;
	for (size_t i = 0; named > 1 && i + kept_at_leaf < steps->count; i++)
		steps->items[i].is_dropped |=
			!steps->items[i].location && steps->items[i].name != INCOMPLETE;
	for (size_t i = named ? 1 : 0; i + 1 < steps->count; i++) {
		struct step *step = &steps->items[i];

		if (step->is_dropped || step->shows_line || step->name == INCOMPLETE)
			continue;
		if (i + most_steps > steps->count && lay_out(steps, style, NULL) <= steps->lines)
			return;
		step->is_dropped = true;
	}
}

static void print_steps(struct steps *steps, const struct path_style *style, FILE *out)
{
	if (style->comm) {
		text_print(out, style->comm, NULL);
		fputs(steps->count ? ": " : "", out);
	}
	lay_out(steps, style, out);
}

const char *stack_path(struct report *report, const struct stack *stack,
		       const struct path_style *style)
{
	scoped(vec) struct steps steps = { .columns = screen_columns(report), .lines = 2 };
	bool ok = true;

	if (stack->user->count)
		stack = stack->user;
	if (stack->state == STACK_INCOMPLETE)
		ok = vec_push(&steps, (struct step){ INCOMPLETE, .repeats = 1 });
	if (stack->count)
		ok &= list_steps(report, stack, style->merges_leaf, &steps);
	if (stack_is_all_installed(stack))
		keep_each_package(&steps);
	if (stack->count && !(style->merges_leaf && stack->frames[0]->is_exact))
		choose_lines(&steps);
	shorten(&steps, style);
	report->ran_out_of_memory |= !ok;
	return ok ? PRINTED(report, out, print_steps(&steps, style, out)) : "";
}

static void print_location(FILE *out, const struct frame *frame, uint32_t index)
{
	const struct source_location *location = &frame->locations[index];

	text_print(out, location->function, NULL);
	if (index + 1 < frame->location_count)
		fputs(" (inlined)", out);
	if (*location->file || frame->module)
		fputs("  ", out);
	if (*location->file) {
		text_print(out, location->file, NULL);
		fprintf(out, ":%u", location->line);
	} else if (frame->module) {
		text_print(out,
			   frame->module->is_anonymous ? "[jit]" : basename(frame->module->id.path),
			   NULL);
	}
}

void stack_print(FILE *out, const struct stack *stack, int indent)
{
	for (uint32_t i = 0; i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		for (uint32_t k = 0; k == 0 || k < frame->location_count; k++) {
			fprintf(out, "%*s", indent, "");
			if (frame->location_count)
				print_location(out, frame, k);
			else
				text_print(out, frame->name, NULL);
			fputc('\n', out);
		}
	}
	if (stack->state == STACK_INCOMPLETE)
		fprintf(out, "%*s(incomplete)\n", indent, "");
	else if (!stack->count)
		fprintf(out, "%*s(no stack)\n", indent, "");
}

const char *stack_wait_channel(const struct stack *stack)
{
	for (uint32_t i = 0; i < stack->kernel_count; i++) {
		const struct frame *frame = stack->frames[i];

		if (!strstr(frame->name, "schedule"))
			return frame->location_count ? frame->name : NULL;
	}
	return NULL;
}
