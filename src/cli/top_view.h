/* What `top` shows in a terminal, and what each key does to that. */
#pragma once

#include "live/intervals.h"
#include "render/text/pane.h"

/* All zeroes is the start. For one thread at a time. */
struct top_view {
	struct interval *shown; /* NULL before the first */
	struct interval *newer; /* kept back by a pause or an open row */
	struct pane pane;	/* of `shown` */
	enum pane_view kind;
	size_t orders[PANE_VIEWS];
	char filter[128];
	bool is_typing; /* the filter */
	bool is_paused;
	size_t cursor;		 /* the index of the chosen entry */
	bool follows_row;	 /* the user chose it, so the cursor stays with it when rows move */
	bool keeps_row_in_sight; /* false once the user has scrolled past the first or last row */
	const char *page;	 /* a row's stacks or the help, in place of the pane; or NULL */
	int first_line;		 /* of the pane that is on the screen */
	int first_page_line;
	int first_column;
	int body_lines;	    /* as last drawn */
	char message[1024]; /* a line, escaped, above the hints until the next key */
};

enum top_action {
	TOP_GO_ON,
	TOP_SAVE,
	TOP_QUIT,
};

/* It takes over the interval. */
void top_view_add(struct top_view *view, struct interval *interval);
enum top_action top_view_press(struct top_view *view, int key);
void top_view_draw(struct top_view *view);
void top_view_deinit(struct top_view *view);
