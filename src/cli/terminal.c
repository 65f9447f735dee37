#include "cli/terminal.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unistr.h>
#include <wchar.h>

#include "base/numbers.h"

#define ESCAPE_DELAY_MS 50

static const attr_t attributes[] = {
	[STYLE_PLAIN] = A_NORMAL, [STYLE_BOLD] = A_BOLD, [STYLE_REVERSE] = A_REVERSE
};

static SCREEN *screen;

bool terminal_is_usable(void)
{
	const char *type = getenv("TERM") ?: "";

	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && *type && strcmp(type, "dumb") != 0;
}

void terminal_prepare(void)
{
	/* All that we print is UTF-8, whatever the user's locale. */
	setlocale(LC_CTYPE, "C.UTF-8");
}

/* The handlers of ncurses draw, so they may run only while its thread waits for a key. */
static sigset_t signals_of_ncurses(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGWINCH);
	sigaddset(&set, SIGTSTP);
	return set;
}

int terminal_open(struct cb_error *err)
{
	sigset_t held = signals_of_ncurses();

	pthread_sigmask(SIG_BLOCK, &held, NULL);
	if (!(screen = newterm(NULL, stdout, stdin))) {
		pthread_sigmask(SIG_UNBLOCK, &held, NULL);
		return error_set(err, -ENOTTY,
				 "this machine has no description of the terminal \"%s\"; try "
				 "TERM=xterm, or add `| cat` for plain frames",
				 getenv("TERM"));
	}
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	return 0;
}

void terminal_close(void)
{
	endwin();
	delscreen(screen);
	signal(SIGWINCH, SIG_DFL);
	signal(SIGTSTP, SIG_DFL);
}

int terminal_height(void)
{
	return LINES;
}

int terminal_width(void)
{
	return COLS;
}

static int translate(int code)
{
	static const int keys[][2] = {
		{ '\n', PRESSED_ENTER },
		{ KEY_ENTER, PRESSED_ENTER },
		{ '\b', PRESSED_BACKSPACE },
		{ 0x7f, PRESSED_BACKSPACE },
		{ KEY_BACKSPACE, PRESSED_BACKSPACE },
		{ KEY_BTAB, PRESSED_BACK_TAB },
		{ KEY_UP, PRESSED_UP },
		{ KEY_DOWN, PRESSED_DOWN },
		{ KEY_LEFT, PRESSED_LEFT },
		{ KEY_RIGHT, PRESSED_RIGHT },
		{ KEY_PPAGE, PRESSED_PAGE_UP },
		{ KEY_NPAGE, PRESSED_PAGE_DOWN },
		{ KEY_HOME, PRESSED_HOME },
		{ KEY_END, PRESSED_END },
		{ KEY_RESIZE, TERMINAL_RESIZED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (code == keys[i][0])
			return keys[i][1];
	return code > 0 && code <= UINT8_MAX ? code : PRESSED_NOTHING;
}

int terminal_read_key(int other_fd, int timeout_ms)
{
	struct pollfd fds[] = { { STDIN_FILENO, POLLIN }, { other_fd, POLLIN } };
	sigset_t held = signals_of_ncurses();
	int code = getch();

	if (code != ERR)
		return translate(code);
	pthread_sigmask(SIG_UNBLOCK, &held, NULL);
	poll(fds, ARRAY_SIZE(fds), timeout_ms);
	pthread_sigmask(SIG_BLOCK, &held, NULL);
	return fds[0].revents & ~POLLIN ? TERMINAL_GONE : translate(getch());
}

void terminal_erase(void)
{
	erase();
}

/* A bare container has no locale, and ncurses then takes only ASCII. */
static wchar_t drawable(ucs4_t character)
{
	if (wcwidth((wchar_t)character) >= 0)
		return (wchar_t)character;
	return character == L'µ' ? 'u' : character == L'…' ? '~' : character == L'×' ? 'x' : '?';
}

int terminal_draw(int row, int column, const char *text, enum text_style style)
{
	const uint8_t *at = (const uint8_t *)text;
	ucs4_t next;

	attrset(attributes[style]);
	while ((at = u8_next(&next, at)) && next != '\n') {
		wchar_t character = drawable(next);
		int width = wcwidth(character);

		if (column + width > COLS) {
			mvaddnwstr(row, COLS - 1, (wchar_t[]){ drawable(L'…') }, 1);
			return COLS;
		}
		if (column >= 0)
			mvaddnwstr(row, column, &character, 1);
		column += width;
	}
	return column;
}

void terminal_style_row(int row, enum text_style style)
{
	mvchgat(row, 0, -1, attributes[style], 0, NULL);
}

void terminal_show(void)
{
	refresh();
}
