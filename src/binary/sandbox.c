#include "binary/sandbox.h"

#include <string.h>

#include "base/map.h"
#include "base/numbers.h"

/* The worker is a copy of this process, so the address of a parser holds there too. */
struct request {
	enum {
		REQUEST_OPEN,
		REQUEST_ANSWER,
		REQUEST_CLOSE
	} kind;
	const struct parser *parser;
	uint64_t id;
	uint64_t value; /* max_bytes, or the question */
};

/* ---- In the worker ---- */

static struct binary *take_binary(struct message_fds *fds, size_t index)
{
	struct binary *binary = NULL;
	struct cb_error ignored;

	if (index < fds->count)
		binary_from_fd(move_fd(fds->items[index]), "", &binary, &ignored);
	return binary;
}

static void open_here(struct map *files, const struct request *request, struct message_fds *fds)
{
	struct parsed_file *file = map_add_zeroed(files, request->id, sizeof(*file));

	if (file)
		*file = (struct parsed_file){ .parser = request->parser,
					      .binary = take_binary(fds, 0),
					      .companion = take_binary(fds, 1),
					      .max_bytes = request->value };
}

static size_t answer_here(struct parsed_file *file, uint64_t question, struct binary *attached,
			  void *answer)
{
	if (!file->id && file->binary)
		file->state = file->parser->open(file->binary, file->companion, file->max_bytes);
	file->id = 1;
	return file->state ? file->parser->answer(file->state, question, attached, answer) : 0;
}

static void close_here(struct parsed_file *file)
{
	if (file->state)
		file->parser->close(move(file->state));
}

static void serve_request(int socket, struct map *files, const struct request *request,
			  struct message_fds *fds)
{
	static uint64_t answer[MAX_ANSWER_BYTES / sizeof(uint64_t)];
	struct parsed_file *file = map_get(files, request->id);

	if (request->kind == REQUEST_OPEN) {
		open_here(files, request, fds);
	} else if (request->kind == REQUEST_ANSWER) {
		scoped(binary) struct binary *attached = take_binary(fds, 0);
		size_t size = file ? answer_here(file, request->value, attached, answer) : 0;

		/* An empty message would read as our end, so one byte stands for no answer. */
		message_send(socket, answer, size ?: 1, NULL);
	} else if (file) {
		close_here(file);
		binary_unref(file->binary);
		binary_unref(file->companion);
		free(map_remove(files, request->id));
	}
}

static void serve(int socket, const void *context)
{
	const struct sandbox *sandbox = context;
	struct map files = {};

	if (!worker_confine(sandbox->max_memory_bytes))
		return;
	for (;;) {
		scoped(message_fds) struct message_fds fds = {};
		struct request request;

		if (!message_receive(socket, &request, sizeof(request), &fds))
			return;
		/* In case our parent is killed while we spin. */
		alarm(10 * sandbox->timeout_ns / NS_PER_S + 1);
		serve_request(socket, &files, &request, &fds);
		alarm(0);
	}
}

/* ---- In our process ---- */

void sandbox_deinit(struct sandbox *sandbox)
{
	worker_stop(&sandbox->worker);
}

static bool is_open_in_worker(const struct parsed_file *file)
{
	return file->id && file->sandbox->worker.is_running && file->start == file->sandbox->starts;
}

static void send_request(struct parsed_file *file, int kind, uint64_t value, struct binary *first,
			 struct binary *second)
{
	struct worker *worker = &file->sandbox->worker;
	struct message_fds fds = {};
	struct request request;

	memset(&request, 0, sizeof(request));
	request.kind = kind;
	request.parser = file->parser;
	request.id = file->id;
	request.value = value;
	if (first)
		fds.items[fds.count++] = binary_fd(first);
	if (second)
		fds.items[fds.count++] = binary_fd(second);
	if (worker->is_running && !message_send(worker->socket, &request, sizeof(request), &fds))
		worker_stop(worker);
}

size_t parsed_file_ask(struct parsed_file *file, uint64_t question, struct binary *attached,
		       void *answer, size_t capacity)
{
	struct sandbox *sandbox = file->sandbox;

	if (!sandbox)
		return answer_here(file, question, attached, answer);
	sandbox->starts += !sandbox->worker.is_running;
	file->has_failed = file->has_failed || !worker_start(&sandbox->worker, serve, sandbox);
	if (file->has_failed)
		return 0;
	if (!is_open_in_worker(file)) {
		file->id = ++sandbox->last_id;
		file->start = sandbox->starts;
		send_request(file, REQUEST_OPEN, file->max_bytes, file->binary, file->companion);
	}
	send_request(file, REQUEST_ANSWER, question, attached, NULL);

	size_t size = worker_receive(&sandbox->worker, answer, capacity, NULL, sandbox->timeout_ns);

	file->has_failed = !size;
	return size > 1 ? size : 0;
}

void parsed_file_close(struct parsed_file *file)
{
	if (!file->sandbox)
		close_here(file);
	else if (is_open_in_worker(file))
		send_request(file, REQUEST_CLOSE, 0, NULL, NULL);
	file->id = 0;
}
