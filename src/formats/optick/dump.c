#include "formats/optick/dump.h"

#include "base/scoped.h"
#include "formats/optick/parse.h"
#include "formats/optick/responses.h"

static void cleanup_capture(struct optick_capture *capture)
{
	optick_deinit(capture);
}

static void list_header(struct listing *listing, const struct optick_capture *capture)
{
	static const char *const compressions[] = { "none", "gzip", "zlib" };

	listing_open_object(listing, "header");
	listing_text(listing, "format", capture->is_brofiler ? "Brofiler" : "Optick");
	listing_text(listing, "compression", compressions[capture->compression]);
	listing_unsigned(listing, "ticks_per_s", capture->ticks_per_s);
	listing_unsigned(listing, "start_ns", capture->start_ns);
	listing_unsigned(listing, "end_ns", capture->end_ns);
	listing_hex(listing, "mode", capture->mode);
	listing_close(listing);
	listing_open_list(listing, "summary");
	vec_for_each(fact, &capture->summary) {
		listing_open_object(listing, NULL);
		listing_text(listing, "key", fact->key);
		listing_text(listing, "value", fact->value);
		listing_close(listing);
	}
	listing_close(listing);
	listing_open_list(listing, "modules");
	vec_for_each(module, &capture->modules) {
		listing_open_object(listing, NULL);
		listing_text(listing, "path", module->path);
		listing_hex(listing, "base", module->base);
		listing_hex(listing, "size", module->size);
		listing_close(listing);
	}
	listing_close(listing);
}

static void list_responses(struct listing *listing, const struct optick_capture *capture)
{
	listing_open_list(listing, "data");
	vec_for_each(response, &capture->responses) {
		listing_open_object(listing, NULL);
		listing_text(listing, "type", optick_response_name(capture, response->type));
		listing_hex(listing, "offset", response->offset);
		listing_unsigned(listing, "size", response->size);
		listing_unsigned(listing, "protocol", response->protocol);
		listing_close(listing);
	}
	listing_close(listing);
}

/* The caller closes the object. */
static void open_entry(struct listing *listing, const struct optick_capture *capture,
		       const struct optick_entry *entry)
{
	listing_open_object(listing, NULL);
	listing_text(listing, "name", optick_description(capture, entry->description));
	listing_unsigned(listing, "start_ns", entry->start_ns);
	listing_unsigned(listing, "end_ns", entry->end_ns);
}

static void list_stack(struct listing *listing, const struct optick_capture *capture,
		       const struct optick_thread *thread, const struct optick_stack *stack)
{
	listing_open_object(listing, NULL);
	listing_unsigned(listing, "time_ns", stack->time_ns);
	listing_text(listing, "reason",
		     optick_call_starting(thread, stack->time_ns) ? "SysCall" : "AutoSample");
	listing_open_list(listing, "frames");
	for (uint64_t i = 0; i < stack->depth; i++) {
		uint64_t address = optick_address(stack, i);
		const struct source_location *symbol =
			intern_find(&capture->symbols, &address, sizeof(address));

		if (!symbol)
			listing_hex(listing, NULL, address);
		else if (!optick_is_ignored(capture, address))
			listing_text(listing, NULL, symbol->function);
	}
	listing_close(listing);
	listing_close(listing);
}

static void list_thread(struct listing *listing, const struct optick_capture *capture,
			const struct optick_thread *thread)
{
	listing_open_object(listing, NULL);
	listing_text(listing, "name", thread->name);
	listing_unsigned(listing, "pid", thread->pid);
	listing_unsigned(listing, "tid", thread->tid);
	listing_open_list(listing, "scopes");
	vec_for_each(scope, &thread->scopes) {
		open_entry(listing, capture, scope);
		listing_close(listing);
	}
	listing_close(listing);
	listing_open_list(listing, "syscalls");
	vec_for_each(call, &thread->calls) {
		open_entry(listing, capture, &call->entry);
		listing_hex(listing, "id", call->id);
		listing_close(listing);
	}
	listing_close(listing);
	listing_open_list(listing, "stacks");
	vec_for_each(stack, &thread->stacks.list)
		list_stack(listing, capture, thread, stack);
	listing_close(listing);
	listing_close(listing);
}

static void list_contents(struct listing *listing, const struct optick_capture *capture)
{
	listing_open_list(listing, "threads");
	vec_for_each(thread, &capture->threads)
		list_thread(listing, capture, thread);
	listing_close(listing);
	listing_open_list(listing, "switches");
	vec_for_each(change, &capture->switches) {
		listing_open_object(listing, NULL);
		listing_unsigned(listing, "time_ns", change->time_ns);
		listing_unsigned(listing, "cpu", change->cpu);
		listing_unsigned(listing, "old_tid", change->old_tid);
		listing_unsigned(listing, "new_tid", change->new_tid);
		listing_unsigned(listing, "reason", change->reason);
		listing_close(listing);
	}
	listing_close(listing);
}

static void list_counts(struct listing *listing, const struct optick_capture *capture,
			const struct intern *by_type)
{
	uint64_t scopes = 0, calls = 0, stacks = 0;

	listing_open_object(listing, "records");
	intern_for_each(uint64_t, count, by_type)
		listing_unsigned(listing, intern_key(count), *count);
	listing_close(listing);
	vec_for_each(thread, &capture->threads) {
		scopes += thread->scopes.count;
		calls += thread->calls.count;
		stacks += thread->stacks.list.count;
	}
	listing_open_object(listing, "contents");
	listing_unsigned(listing, "threads", capture->threads.count);
	listing_unsigned(listing, "scopes", scopes);
	listing_unsigned(listing, "syscalls", calls);
	listing_unsigned(listing, "stacks", stacks);
	listing_unsigned(listing, "switches", capture->switches.count);
	listing_unsigned(listing, "invalid_entries", capture->invalid_entries);
	if (capture->is_brofiler)
		listing_unsigned(listing, "syscalls_without_stack", capture->calls_without_thread);
	listing_close(listing);
}

int optick_dump(const void *bytes, size_t size, const struct dump_options *options, FILE *out,
		struct cb_error *warning, struct cb_error *err)
{
	scoped(intern) struct intern by_type = { .value_size = sizeof(uint64_t) };
	scoped(capture) struct optick_capture capture = {};
	struct listing listing = { out, options->json };

	TRY(optick_parse(&capture, bytes, size, err));
	vec_for_each(response, &capture.responses) {
		const char *name = optick_response_name(&capture, response->type);
		uint64_t *count = intern(&by_type, name, strlen(name), NULL);

		if (!count)
			return error_no_memory(err);
		++*count;
	}
	*warning = capture.warning;
	listing_open_object(&listing, NULL);
	if (options->header)
		list_header(&listing, &capture);
	if (options->records) {
		list_responses(&listing, &capture);
		list_contents(&listing, &capture);
	}
	if (options->stats)
		list_counts(&listing, &capture, &by_type);
	listing_close(&listing);
	return 0;
}
