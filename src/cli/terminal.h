/* The whole terminal as lines of text and keys, through ncurses. For one thread at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* Other keys are their bytes. */
enum {
	PRESSED_ESCAPE = 27,
	PRESSED_NOTHING = 0x100, /* the wait ended for another reason */
	PRESSED_ENTER,
	PRESSED_BACKSPACE,
	PRESSED_BACK_TAB,
	PRESSED_UP,
	PRESSED_DOWN,
	PRESSED_LEFT,
	PRESSED_RIGHT,
	PRESSED_PAGE_UP,
	PRESSED_PAGE_DOWN,
	PRESSED_HOME,
	PRESSED_END,
	TERMINAL_RESIZED,
	TERMINAL_GONE,
};

enum text_style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_REVERSE,
};

/* Whether standard input and output are a terminal that can be drawn on. */
bool terminal_is_usable(void);

/* It sets the locale, so call it before there are threads. */
void terminal_prepare(void);

int terminal_open(struct cb_error *err);
void terminal_close(void); /* leaves it as it was found */

int terminal_height(void);
int terminal_width(void);

/* Waits for a key, a resize, Ctrl-Z, the timeout, or for `other_fd` to be readable. */
int terminal_read_key(int other_fd, int timeout_ms);

void terminal_erase(void);
/*
 * Draws text that is escaped already, up to its first line break or a mark at the right edge. What
 * falls left of column 0 is left out. Returns the column after it.
 */
int terminal_draw(int row, int column, const char *text, enum text_style style);
void terminal_style_row(int row, enum text_style style);
void terminal_show(void);
