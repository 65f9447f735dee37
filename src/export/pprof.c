/*
 * A gzipped pprof profile. Messages written one after another read as their union, so each
 * string, function, frame and sample goes out by itself when it is first needed.
 */
#include <inttypes.h>

#include "analysis/call_tree.h"
#include "base/numbers.h"
#include "base/text.h"
#include "export/export.h"
#include "export/gzip.h"
#include "pprof.pb-c.h"
#include "render/cause_text.h"
#include "syscalls/syscalls.h"

#define MAX_LINES 64 /* of one frame */

static const struct {
	const char *name;
	const char *unit;
	enum weight weight;
} measures[] = {
	{ "calls", "count", WEIGHT_CALLS },
	{ "wall", "nanoseconds", WEIGHT_WALL },
	{ "cpu", "nanoseconds", WEIGHT_CPU },
	{ "blocked", "nanoseconds", WEIGHT_BLOCKED },
	{ "idle", "nanoseconds", WEIGHT_IDLE },
	{ "busy", "nanoseconds", WEIGHT_BUSY },
	{ "causes", "nanoseconds", WEIGHT_CAUSES },
	{ "operations", "nanoseconds", WEIGHT_OPERATIONS },
};

struct pprof {
	ProtobufCBuffer buffer; /* first, for append() */
	gzFile out;
	bool is_out_of_memory;
	size_t measure_count;
	/* What has been written. An entry's index gives its id. */
	struct intern strings;
	struct intern functions;
	struct intern modules;
	struct intern frames;
	VEC(uint64_t) frame_ids;
};

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
	gzwrite(((struct pprof *)buffer)->out, bytes, size);
}

/* Writes a profile that has one item in one of its lists. */
#define WRITE_ITEM(pprof, list, item)                                     \
	do {                                                              \
		Pprof__Profile part_ = PPROF__PROFILE__INIT;              \
		__auto_type item_ = (item);                               \
		part_.n_##list = 1;                                       \
		part_.list = &item_;                                      \
		pprof__profile__pack_to_buffer(&part_, &(pprof)->buffer); \
	} while (0)

/* Gives the key's id, from 1, and says whether it is new. */
static bool is_new(struct pprof *pprof, struct intern *table, const void *key, size_t key_size,
		   uint64_t *id)
{
	bool is_first;
	const void *entry = intern(table, key, key_size, &is_first);

	pprof->is_out_of_memory |= !entry;
	*id = entry ? intern_index(entry) + 1 : 1;
	return entry && is_first;
}

static int64_t string_index(struct pprof *pprof, const char *text)
{
	uint64_t id;

	if (is_new(pprof, &pprof->strings, text, strlen(text), &id)) {
		/* pprof prints names on a terminal as they are. */
		scoped(free) char *safe = text_escape(text, NULL);

		pprof->is_out_of_memory |= !safe;
		WRITE_ITEM(pprof, strings, safe);
	}
	return (int64_t)id - 1;
}

static uint64_t function_id(struct pprof *pprof, const struct source_location *location)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;

	function.name = string_index(pprof, location->function);
	function.file = string_index(pprof, location->file);

	int64_t key[] = { function.name, function.file };

	if (is_new(pprof, &pprof->functions, key, sizeof(key), &function.id))
		WRITE_ITEM(pprof, functions, &function);
	return function.id;
}

/* Every module starts at address 0, so that a frame's address is its offset. */
static uint64_t module_id(struct pprof *pprof, const struct module *module)
{
	Pprof__Module out = PPROF__MODULE__INIT;

	if (!module || !is_new(pprof, &pprof->modules, &module, sizeof(module), &out.id))
		return out.id;
	out.end_address = module->is_kernel ? UINT64_MAX : INT64_MAX;
	out.path = string_index(pprof, module->id.path);
	out.build_id = string_index(pprof, format_build_id(module).text);
	out.has_functions = out.has_files = out.has_lines = out.has_inlined_functions = true;
	WRITE_ITEM(pprof, modules, &out);
	return out.id;
}

static void write_frame(struct pprof *pprof, const struct frame *frame, uint64_t id)
{
	struct source_location unnamed = { frame->name, "" };
	const struct source_location *locations =
		frame->location_count ? frame->locations : &unnamed;
	size_t count = frame->location_count ?: 1;
	Pprof__Frame out = PPROF__FRAME__INIT;
	Pprof__Line lines[MAX_LINES];
	Pprof__Line *line_pointers[MAX_LINES];

	out.id = id;
	out.module_id = module_id(pprof, frame->module);
	out.address = frame->offset - (frame->offset && !frame->is_exact);
	out.n_lines = min_u64(count, MAX_LINES);
	out.lines = line_pointers;
	locations += count - out.n_lines;
	for (size_t i = 0; i < out.n_lines; i++) {
		pprof__line__init(line_pointers[i] = &lines[i]);
		lines[i].function_id = function_id(pprof, &locations[i]);
		lines[i].number = locations[i].line;
	}
	WRITE_ITEM(pprof, frames, &out);
}

static void push_frame(struct pprof *pprof, const struct frame *frame, int64_t key)
{
	uint64_t id;

	if (is_new(pprof, &pprof->frames, &key, sizeof(key), &id))
		write_frame(pprof, frame, id);
	pprof->is_out_of_memory |= !vec_push(&pprof->frame_ids, id);
}

/* A frame that is no code, such as a syscall. */
static void push_name(struct pprof *pprof, const char *name)
{
	push_frame(pprof, &(struct frame){ .name = name }, -string_index(pprof, name));
}

static void collect_frames(struct pprof *pprof, const struct profile_key *key)
{
	pprof->frame_ids.count = 0;
	if (key->operation)
		push_name(pprof, operation_title(operation_of_key(key)).text);
	else if (key->is_in_call)
		push_name(pprof, syscall_name(key->syscall).text);
	else if (!key->stack->count)
		push_name(pprof, NO_STACK_FRAME);
	for (uint32_t i = 0; i < key->stack->count; i++)
		push_frame(pprof, key->stack->frames[i], key->stack->frames[i]->index);
	if (key->stack->state == STACK_INCOMPLETE)
		push_name(pprof, INCOMPLETE_FRAME);
}

/* A part of a cause is a sample of its own, with no other measure. `part` is NULL for a plain row.
 */
static void write_sample(struct pprof *pprof, const struct profile_row *row, const char *cause,
			 const struct part *part)
{
	const struct profile_key *key = &row->key;
	struct syscall_name syscall = syscall_name(key->syscall);
	char pid[16] = "", tid[16] = "";
	const char *texts[][2] = {
		{ "syscall", key->is_in_call ? syscall.text : "" },
		{ "thread", key->comm },
		{ "container", key->container },
		{ "pid", pid },
		{ "tid", tid },
		{ "cause", cause },
	};
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	Pprof__Label labels[ARRAY_SIZE(texts)];
	Pprof__Label *label_pointers[ARRAY_SIZE(texts)];
	int64_t values[ARRAY_SIZE(measures)];

	if (key->thread) {
		snprintf(pid, sizeof(pid), "%" PRIu32, key->thread->process->pid);
		snprintf(tid, sizeof(tid), "%" PRIu32, key->thread->tid);
	}
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		if (!*texts[i][1])
			continue;
		pprof__label__init(label_pointers[sample.n_labels++] = &labels[i]);
		labels[i].key = string_index(pprof, texts[i][0]);
		labels[i].text = string_index(pprof, texts[i][1]);
	}
	for (; sample.n_values < pprof->measure_count; sample.n_values++) {
		enum weight weight = measures[sample.n_values].weight;

		values[sample.n_values] = (int64_t)(!part ? row_weight(row, weight)
						    : weight == WEIGHT_CAUSES ? part->weight
									      : 0);
	}
	collect_frames(pprof, key);
	sample.labels = label_pointers;
	sample.values = values;
	sample.frame_ids = pprof->frame_ids.items;
	sample.n_frame_ids = pprof->frame_ids.count;
	WRITE_ITEM(pprof, samples, &sample);
}

static void write_head(struct pprof *pprof, const struct export_job *job)
{
	const struct stream_totals *totals = correlator_totals(job->correlator);
	Pprof__Profile head = PPROF__PROFILE__INIT;

	string_index(pprof, "");
	/* The last measure is only for programs that have operations. */
	pprof->measure_count = ARRAY_SIZE(measures) - !job->report->profile.operations.values.count;
	for (size_t i = 0; i < pprof->measure_count; i++) {
		Pprof__Measure measure = PPROF__MEASURE__INIT;

		measure.name = string_index(pprof, measures[i].name);
		measure.unit = string_index(pprof, measures[i].unit);
		WRITE_ITEM(pprof, measures, &measure);
		if (measures[i].weight == job->weight)
			head.default_measure = measure.name;
	}
	WRITE_ITEM(pprof, comments, string_index(pprof, job->info->scope));
	head.duration_ns = (int64_t)(totals->end_ns - totals->start_ns);
	pprof__profile__pack_to_buffer(&head, &pprof->buffer);
}

static int finish(void *state, const struct export_job *job, struct cb_error *err)
{
	struct pprof *pprof = state;

	pprof->buffer.append = append;
	TRY(gzip_open(job->out, &pprof->out, err));
	write_head(pprof, job);
	intern_for_each(struct profile_row, row, &job->report->profile.rows)
		write_sample(pprof, row, "", NULL);
	intern_for_each(struct profile_row, row, &job->report->profile.operations)
		write_sample(pprof, row, "", NULL);

	scoped(causes) struct causes causes = rank_causes(job->report);

	vec_for_each(cause, &causes.ranks[RANK_LEADING].sorted) {
		const char *title = cause_title(job->report, *cause);

		vec_for_each(part, &(*cause)->parts)
			write_sample(pprof, part->row, title, part);
	}
	TRY(gzip_close(pprof->out, err));
	return pprof->is_out_of_memory ? error_no_memory(err) : 0;
}

static void deinit(void *state)
{
	struct pprof *pprof = state;

	intern_deinit(&pprof->strings);
	intern_deinit(&pprof->functions);
	intern_deinit(&pprof->modules);
	intern_deinit(&pprof->frames);
	vec_deinit(&pprof->frame_ids);
}

const struct export_format export_pprof = {
	.name = "pprof",
	.summary = "a profile with every weight, for `go tool pprof`",
	.is_binary = true,
	.takes_weight = true,
	.tells_threads_apart = true,
	.state_size = sizeof(struct pprof),
	.finish = finish,
	.deinit = deinit,
};
