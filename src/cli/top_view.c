#include "cli/top_view.h"

#include "base/numbers.h"
#include "base/text.h"
#include "cli/terminal.h"

#define MAX_ROWS 500
#define SIDEWAYS_COLUMNS 20

static const char HELP[] =
	"Keys\n"
	"  1 to 6, Tab    Choose a view\n"
	"  Up, Down, k, j Choose a row; also Page Up, Page Down, Home and End\n"
	"  Left, Right    Scroll sideways\n"
	"  Enter          Open the row's stacks, or go back\n"
	"  s              Sort by the next measure\n"
	"  /              Keep the rows that have a text in a name or in a frame\n"
	"  Esc            Go back, or clear the filter\n"
	"  Space, p       Pause or go on; tracing does not pause\n"
	"  w              Write the recent past to a recording\n"
	"  q              Quit\n"
	"\n"
	"Each figure is of one interval, whose length is in the first line.\n"
	"A thread's own time leaves out the waiting for work or for other processes.\n"
	"The time waited for a peer is that for which the sender was blocked.\n";

static int clamp(int value, int least, int most)
{
	value = value > most ? most : value;
	return value < least ? least : value;
}

/* ---- The pane and its cursor ---- */

static const struct entry *chosen_row(const struct top_view *view)
{
	const struct entry *entries = view->pane.entries.items;

	return view->cursor < view->pane.entries.count && entries[view->cursor].name
		       ? &entries[view->cursor]
		       : NULL;
}

/* Moves over rows until it has passed so many lines, up if they are negative. */
static void move_cursor(struct top_view *view, int lines)
{
	const struct entry *entries = view->pane.entries.items;
	int left = abs(lines);

	for (size_t at = view->cursor;
	     (at += lines < 0 ? -1 : 1) < view->pane.entries.count && left > 0;) {
		if (entries[at].name) {
			view->cursor = at;
			left -= count_lines(entries[at].text);
		}
	}
}

/* Lists `shown` anew. The report of the former pane must still be there. */
static void refill(struct top_view *view)
{
	const struct entry *row = view->follows_row ? chosen_row(view) : NULL;
	const char *name = row ? row->name : NULL;

	if (!view->shown)
		return;
	cleanup_pane(&view->pane);
	view->shown->report.columns = max_u64(terminal_width(), LEAST_COLUMNS);
	pane_init(&view->pane, &view->shown->report,
		  (struct pane_request){ view->kind, view->orders[view->kind], view->filter,
					 MAX_ROWS });
	view->cursor = name ? min_u64(view->cursor, view->pane.entries.count - 1) : 0;
	vec_for_each(entry, &view->pane.entries)
		if (name && entry->name && !strcmp(entry->name, name))
			view->cursor = entry - view->pane.entries.items;
	if (!chosen_row(view))
		move_cursor(view, 1);
	if (!chosen_row(view))
		move_cursor(view, -1);
}

static void refill_from_top(struct top_view *view)
{
	view->follows_row = false;
	view->page = NULL;
	view->first_line = view->first_column = 0;
	refill(view);
}

static void catch_up(struct top_view *view)
{
	if (!view->newer || view->page || (view->is_paused && view->shown))
		return;

	struct interval *former = view->shown;

	view->shown = move(view->newer);
	refill(view);
	interval_destroy(former);
}

void top_view_add(struct top_view *view, struct interval *interval)
{
	interval_destroy(view->newer);
	view->newer = interval;
	catch_up(view);
}

void top_view_deinit(struct top_view *view)
{
	cleanup_pane(&view->pane);
	interval_destroy(view->shown);
	interval_destroy(view->newer);
}

/* ---- Keys ---- */

static void type_filter(struct top_view *view, int key)
{
	size_t length = strlen(view->filter);

	view->is_typing = key != PRESSED_ENTER && key != PRESSED_ESCAPE;
	if (key == PRESSED_ESCAPE)
		length = 0;
	else if (key == PRESSED_BACKSPACE && length)
		length = whole_prefix(view->filter, length - 1);
	else if (key >= ' ' && key <= UINT8_MAX && length + 1 < sizeof(view->filter))
		view->filter[length++] = (char)key;
	view->filter[length] = '\0';
	refill_from_top(view);
}

/* How many lines down a key moves. */
static int motion_of(const struct top_view *view, int key)
{
	switch (key) {
	case PRESSED_DOWN:
	case 'j':
		return 1;
	case PRESSED_UP:
	case 'k':
		return -1;
	case PRESSED_PAGE_DOWN:
		return view->body_lines;
	case PRESSED_PAGE_UP:
		return -view->body_lines;
	case PRESSED_END:
		return INT32_MAX / 2;
	case PRESSED_HOME:
		return -INT32_MAX / 2;
	default:
		return 0;
	}
}

static void scroll_by(struct top_view *view, int lines)
{
	size_t before = view->cursor;

	if (view->page) {
		view->first_page_line += lines;
		return;
	}
	move_cursor(view, lines);
	view->follows_row = true;
	/* Before the first row and after the last, there may be other lines to read. */
	view->keeps_row_in_sight = view->cursor != before && abs(lines) <= view->body_lines;
	if (!view->keeps_row_in_sight)
		view->first_line += lines;
}

static void show_page(struct top_view *view, const char *page)
{
	view->page = page;
	view->first_page_line = view->first_column = 0;
}

static void choose_view(struct top_view *view, int index)
{
	view->kind = index % PANE_VIEWS;
	refill_from_top(view);
}

static enum top_action press(struct top_view *view, int key)
{
	switch (key) {
	case '1' ... '0' + PANE_VIEWS:
		choose_view(view, key - '1');
		break;
	case '\t':
	case PRESSED_BACK_TAB:
		choose_view(view, (int)view->kind + (key == '\t' ? 1 : PANE_VIEWS - 1));
		break;
	case PRESSED_LEFT:
	case PRESSED_RIGHT:
		view->first_column =
			clamp(view->first_column +
				      (key == PRESSED_LEFT ? -SIDEWAYS_COLUMNS : SIDEWAYS_COLUMNS),
			      0, UINT16_MAX);
		break;
	case PRESSED_ENTER:
		show_page(view, view->page || !chosen_row(view)
					? NULL
					: pane_stacks(&view->pane, chosen_row(view)));
		break;
	case '?':
	case 'h':
		show_page(view, view->page == HELP ? NULL : HELP);
		break;
	case PRESSED_ESCAPE:
		if (view->page)
			show_page(view, NULL);
		else
			type_filter(view, key);
		break;
	case '/':
		type_filter(view, PRESSED_NOTHING);
		break;
	case 's':
		view->orders[view->kind]++;
		refill_from_top(view);
		break;
	case ' ':
	case 'p':
		view->is_paused = !view->is_paused;
		break;
	case 'w':
		return TOP_SAVE;
	case 'q':
		return TOP_QUIT;
	default:
		if (motion_of(view, key))
			scroll_by(view, motion_of(view, key));
	}
	return TOP_GO_ON;
}

enum top_action top_view_press(struct top_view *view, int key)
{
	enum top_action action = TOP_GO_ON;

	if (key == TERMINAL_RESIZED) {
		refill(view);
		return action;
	}
	*view->message = '\0';
	if (view->is_typing)
		type_filter(view, key);
	else
		action = press(view, key);
	catch_up(view);
	return action;
}

/* ---- Drawing ---- */

/* Draws at most so many lines from `row` on. Returns the next row. */
static int draw_text(int row, int most, const char *text)
{
	for (const char *end; most-- > 0 && (end = strchr(text, '\n')); text = end + 1)
		terminal_draw(row++, 0, text, STYLE_PLAIN);
	return row;
}

static const char *wrapped(const struct top_view *view, const char *text)
{
	return view->shown ? pane_wrap(&view->shown->report, text) : text;
}

static void draw_tabs(const struct top_view *view, int row)
{
	int column = 0;
	char text[32];

	for (enum pane_view kind = 0; kind < PANE_VIEWS; kind++) {
		snprintf(text, sizeof(text), " %d %s ", kind + 1, pane_view_name(kind));
		column = terminal_draw(row, column, text,
				       kind == view->kind ? STYLE_REVERSE : STYLE_PLAIN);
	}
	snprintf(text, sizeof(text), "  by %s", pane_order_name(&view->pane.request));
	terminal_draw(row, column, text, STYLE_PLAIN);
}

/* Draws those lines of a text that fall into the body, which starts at `top`. */
static int draw_lines(const struct top_view *view, int top, int line, const char *text,
		      enum text_style style)
{
	for (const char *end; (end = strchr(text, '\n')); text = end + 1, line++)
		if (line >= 0 && line < view->body_lines)
			terminal_draw(top + line, -view->first_column, text, style);
	return line;
}

static void draw_page(struct top_view *view, int top)
{
	const char *text = wrapped(view, view->page);

	view->first_page_line =
		clamp(view->first_page_line, 0, count_lines(text) - view->body_lines);
	draw_lines(view, top, -view->first_page_line, text, STYLE_PLAIN);
}

static void follow_cursor(struct top_view *view)
{
	const struct entry *row = view->follows_row ? chosen_row(view) : NULL;
	int lines = 0;

	vec_for_each(entry, &view->pane.entries) {
		int start = lines;

		lines += count_lines(entry->text);
		if (entry == row && view->keeps_row_in_sight)
			view->first_line = clamp(view->first_line, lines - view->body_lines, start);
	}
	view->first_line = clamp(view->first_line, 0, lines - view->body_lines);
}

static void draw_pane(struct top_view *view, int top)
{
	follow_cursor(view);

	int line = -view->first_line;

	vec_for_each(entry, &view->pane.entries) {
		int start = line;
		bool is_heading = !entry->name && *entry->text != ' ';

		line = draw_lines(view, top, line, entry->text,
				  is_heading ? STYLE_BOLD : STYLE_PLAIN);
		if (entry == chosen_row(view) && start >= 0 && start < view->body_lines)
			terminal_style_row(top + start, STYLE_REVERSE);
	}
}

/* Returns the first row that it took. */
static int draw_status(const struct top_view *view)
{
	scoped(free) char *filter = text_escape(view->filter, NULL);
	const char *hints = "Enter stacks  s sort  / filter  Space pause  w save  ? help  q quit";
	int row = terminal_height() - 1;
	int column = 0;

	if (view->is_paused || view->page)
		column = terminal_draw(row, column, " paused ", STYLE_REVERSE) + 1;
	if (view->is_typing || *view->filter) {
		column = terminal_draw(row, column, "filter: ", STYLE_BOLD);
		column = terminal_draw(row, column, filter ?: "", STYLE_BOLD);
		column = terminal_draw(row, column, view->is_typing ? "_  " : "  ", STYLE_BOLD);
	}
	if (view->is_typing)
		hints = "Enter keeps it  Esc clears it";
	else if (view->page)
		hints = "Esc back  Up and Down scroll  w save  q quit";
	terminal_draw(row, column, hints, STYLE_PLAIN);

	bool is_incomplete = view->shown && view->shown->report.ran_out_of_memory;
	const char *message =
		is_incomplete ? "out of memory: rows are missing\n" : wrapped(view, view->message);
	int lines = count_lines(message);

	draw_text(row - lines, lines, message);
	return row - lines;
}

void top_view_draw(struct top_view *view)
{
	terminal_erase();

	int end_row = draw_status(view);
	int row = 0;

	if (view->shown) {
		row = draw_text(0, terminal_height() / 3, pane_heading(&view->shown->report));
		draw_tabs(view, row++);
		if (!view->page && *view->pane.titles)
			terminal_draw(row++, -view->first_column, view->pane.titles, STYLE_BOLD);
	} else {
		terminal_draw(row++, 0, "Waiting for the first interval", STYLE_PLAIN);
	}
	view->body_lines = clamp(end_row - row, 0, INT32_MAX);
	(view->page ? draw_page : draw_pane)(view, row);
	terminal_show();
}
