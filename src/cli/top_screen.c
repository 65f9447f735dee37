#include "cli/top_screen.h"

#include <stdarg.h>
#include <sys/eventfd.h>

#include "base/text.h"
#include "base/thread.h"
#include "cli/cli.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "cli/top_view.h"

/* After a signal, the terminal is restored within this, whatever the other threads are stuck in. */
#define SIGNAL_CHECK_MS 100

static struct {
	struct cb_tracer *tracer;
	atomic_int *save_requests;
	pthread_t thread;
	int wake_fd;
	atomic_bool must_stop;
	struct top_view view; /* the thread's own, until it has ended */
	pthread_mutex_t lock; /* for the rest */
	struct interval *next;
	VEC(char *) messages;
	size_t messages_seen;
} screen = { .wake_fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER };

static void set_message(const char *text)
{
	scoped(free) char *escaped = text_escape(text, NULL);

	snprintf(screen.view.message, sizeof(screen.view.message), "%.*s\n",
		 whole_prefix(escaped ?: "", sizeof(screen.view.message) - 2), escaped ?: "");
}

/* Takes what the stream's thread has left. Returns whether there was anything. */
static bool take_news(void)
{
	eventfd_t count;

	if (eventfd_read(screen.wake_fd, &count) < 0)
		return false;
	pthread_mutex_lock(&screen.lock);

	struct interval *interval = move(screen.next);

	if (screen.messages_seen < screen.messages.count)
		set_message(screen.messages.items[screen.messages_seen++]);
	if (screen.messages_seen < screen.messages.count)
		eventfd_write(screen.wake_fd, 1);
	pthread_mutex_unlock(&screen.lock);
	if (interval)
		top_view_add(&screen.view, interval);
	return true;
}

static void *run(void *unused)
{
	enum top_action action = TOP_GO_ON;

	top_view_draw(&screen.view);
	while (action != TOP_QUIT && !screen.must_stop && !signals_caught()) {
		int key = terminal_read_key(screen.wake_fd, SIGNAL_CHECK_MS);

		if (key == TERMINAL_GONE)
			action = TOP_QUIT;
		else
			action = key == PRESSED_NOTHING ? TOP_GO_ON
							: top_view_press(&screen.view, key);
		if (action == TOP_SAVE) {
			++*screen.save_requests;
			set_message("writing a recording");
		}
		if (take_news() || key != PRESSED_NOTHING)
			top_view_draw(&screen.view);
	}
	terminal_close();
	if (action == TOP_QUIT)
		cb_tracer_stop(screen.tracer, 0);
	return NULL;
}

int top_screen_start(struct cb_tracer *tracer, atomic_int *save_requests, struct cb_error *err)
{
	/* It starts as readable, for any message that came early. */
	scoped(fd) int wake_fd = eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK);

	if (wake_fd < 0)
		return error_errno(err, "create an eventfd");
	screen.tracer = tracer;
	screen.save_requests = save_requests;
	screen.wake_fd = wake_fd;
	TRY(terminal_open(err));

	int rc = thread_start(&screen.thread, run, NULL, err);

	if (rc < 0)
		terminal_close();
	else
		wake_fd = -1;
	return rc;
}

void top_screen_show(struct interval *interval)
{
	pthread_mutex_lock(&screen.lock);

	struct interval *unseen = screen.next;

	screen.next = interval;
	pthread_mutex_unlock(&screen.lock);
	eventfd_write(screen.wake_fd, 1);
	interval_destroy(unseen);
}

void top_screen_say(const char *format, ...)
{
	char *text;
	va_list args;

	va_start(args, format);

	int length = vasprintf(&text, format, args);

	va_end(args);
	if (length < 0)
		return;
	pthread_mutex_lock(&screen.lock);
	if (!vec_push(&screen.messages, text))
		free(text);
	pthread_mutex_unlock(&screen.lock);
	eventfd_write(screen.wake_fd, 1);
}

struct interval *top_screen_stop(void)
{
	screen.must_stop = true;
	eventfd_write(screen.wake_fd, 1);
	pthread_join(screen.thread, NULL);
	close(screen.wake_fd);
	vec_for_each(message, &screen.messages) {
		cli_say("%s", *message);
		free(*message);
	}
	vec_deinit(&screen.messages);

	struct interval *last = move(screen.next) ?: move(screen.view.newer) ?: move(screen.view.shown);

	top_view_deinit(&screen.view);
	return last;
}
