/*
 * Messages written one after another read as their union, so each string, function and frame goes
 * out by itself when it is first needed. So does each sample, unless the profile merges them.
 */
#include "export/pprof.h"

#include <inttypes.h>

#include "analysis/call_tree.h"
#include "analysis/container_names.h"
#include "base/numbers.h"
#include "base/text.h"
#include "export/export.h"
#include "export/gzip.h"
#include "pprof.pb-c.h"
#include "render/cause_text.h"
#include "syscalls/syscalls.h"

#define MAX_LINES 64 /* of one frame */
#define MAX_LABELS 8
/* With this many samples waiting to be written, nothing new is kept. */
#define MAX_HELD_SAMPLES (4ULL * PPROF_MAX_MERGED_SAMPLES)
#define OTHER_STACKS_FRAME "[other stacks]"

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

struct values {
	uint64_t of[ARRAY_SIZE(measures)];
	uint64_t ns; /* decides which samples are the lightest */
};

struct pprof {
	ProtobufCBuffer buffer; /* first, for append() */
	gzFile out;
	enum weight weight;
	bool merges;
	bool is_full;
	bool has_operations;
	bool is_out_of_memory;
	/* What has been written. An entry's index gives its id. */
	struct intern strings;
	struct intern functions;
	struct intern modules;
	struct intern frames;
	/* Of the report that is being added: */
	VEC(uint64_t) frame_ids; /* by a frame's index; 0 until it is known */
	struct intern containers;
	/* The sample at hand: the key and the text of each of MAX_LABELS, then its frames' ids. */
	VEC(uint64_t) sample;
	struct intern held; /* struct values, by such a sample */
	struct values others;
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

/* Gives the key's id, from 1, and says whether it is new. The id is 0 if there is no room. */
static bool is_new(struct pprof *pprof, struct intern *table, const void *key, size_t key_size,
		   uint64_t *id)
{
	bool is_first = false;
	const void *entry = pprof->is_full ? intern_find(table, key, key_size)
					   : intern(table, key, key_size, &is_first);

	pprof->is_out_of_memory |= !entry && !pprof->is_full;
	*id = entry ? intern_index(entry) + 1 : 0;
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

	if (!module)
		return 0;
	out.path = string_index(pprof, module->id.path);
	out.build_id = string_index(pprof, format_build_id(module).text);

	int64_t key[] = { out.path, out.build_id };

	if (!is_new(pprof, &pprof->modules, key, sizeof(key), &out.id))
		return out.id;
	out.end_address = module->is_kernel ? UINT64_MAX : INT64_MAX;
	out.has_functions = out.has_files = out.has_lines = out.has_inlined_functions = true;
	WRITE_ITEM(pprof, modules, &out);
	return out.id;
}

/* Frames are told apart by what is written of them, which holds from one report to the next. */
static uint64_t frame_id(struct pprof *pprof, const struct frame *frame)
{
	struct source_location unnamed = { frame->name, "" };
	const struct source_location *locations =
		frame->location_count ? frame->locations : &unnamed;
	size_t count = frame->location_count ?: 1;
	Pprof__Frame out = PPROF__FRAME__INIT;
	Pprof__Line lines[MAX_LINES];
	Pprof__Line *line_pointers[MAX_LINES];
	uint64_t key[2 + 2 * MAX_LINES];

	key[0] = out.module_id = module_id(pprof, frame->module);
	key[1] = out.address = frame->offset - (frame->offset && !frame->is_exact);
	out.n_lines = min_u64(count, MAX_LINES);
	out.lines = line_pointers;
	locations += count - out.n_lines;
	for (size_t i = 0; i < out.n_lines; i++) {
		pprof__line__init(line_pointers[i] = &lines[i]);
		key[2 + 2 * i] = lines[i].function_id = function_id(pprof, &locations[i]);
		key[3 + 2 * i] = lines[i].number = locations[i].line;
	}
	if (is_new(pprof, &pprof->frames, key, (2 + 2 * out.n_lines) * sizeof(*key), &out.id))
		WRITE_ITEM(pprof, frames, &out);
	return out.id;
}

static void push(struct pprof *pprof, uint64_t word)
{
	pprof->is_out_of_memory |= !vec_push(&pprof->sample, word);
}

static void push_frame(struct pprof *pprof, const struct frame *frame)
{
	if (!vec_cover(&pprof->frame_ids, frame->index)) {
		pprof->is_out_of_memory = true;
		return;
	}

	uint64_t *id = &pprof->frame_ids.items[frame->index];

	*id = *id ?: frame_id(pprof, frame);
	push(pprof, *id);
}

/* A frame that is no code, such as a syscall. */
static void push_name(struct pprof *pprof, const char *name)
{
	push(pprof, frame_id(pprof, &(struct frame){ .name = name }));
}

static void push_frames(struct pprof *pprof, const struct profile_key *key)
{
	if (key->operation)
		push_name(pprof, operation_title(operation_of_key(key)).text);
	else if (key->is_in_call)
		push_name(pprof, syscall_name(key->syscall).text);
	else if (!key->stack->count)
		push_name(pprof, NO_STACK_FRAME);
	for (uint32_t i = 0; i < key->stack->count; i++)
		push_frame(pprof, key->stack->frames[i]);
	if (key->stack->state == STACK_INCOMPLETE)
		push_name(pprof, INCOMPLETE_FRAME);
}

static void push_labels(struct pprof *pprof, const struct profile_key *key, const char *cause)
{
	struct container_names names = container_names_find(&pprof->containers, key->container);
	struct syscall_name syscall = syscall_name(key->syscall);
	char pid[16] = "", tid[16] = "";
	const char *texts[MAX_LABELS][2] = {
		{ "syscall", key->is_in_call ? syscall.text : "" },
		{ "thread", key->comm },
		{ "container", pprof->merges ? names.container : key->container },
		{ "pod", names.pod },
		{ "namespace", names.namespace },
		{ "pid", pid },
		{ "tid", tid },
		{ "cause", cause },
	};

	if (key->thread) {
		snprintf(pid, sizeof(pid), "%" PRIu32, key->thread->process->pid);
		snprintf(tid, sizeof(tid), "%" PRIu32, key->thread->tid);
	}
	for (size_t i = 0; i < MAX_LABELS; i++)
		for (size_t side = 0; side < 2; side++)
			push(pprof, *texts[i][1] ? string_index(pprof, texts[i][side]) : 0);
}

/* The last measure is only for programs that have operations. */
static size_t measure_count(const struct pprof *pprof)
{
	return ARRAY_SIZE(measures) - !pprof->has_operations;
}

static void write_sample(struct pprof *pprof, const uint64_t *words, size_t count,
			 const struct values *values)
{
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	Pprof__Label labels[MAX_LABELS];
	Pprof__Label *label_pointers[MAX_LABELS];

	for (size_t i = 0; i < MAX_LABELS; i++, words += 2, count -= 2) {
		if (!words[1])
			continue;
		pprof__label__init(label_pointers[sample.n_labels++] = &labels[i]);
		labels[i].key = (int64_t)words[0];
		labels[i].text = (int64_t)words[1];
	}
	sample.labels = label_pointers;
	sample.values = (int64_t *)values->of;
	sample.n_values = measure_count(pprof);
	sample.frame_ids = (uint64_t *)words;
	sample.n_frame_ids = count;
	WRITE_ITEM(pprof, samples, &sample);
}

static void add_values(struct values *into, const struct values *from)
{
	for (size_t i = 0; i < ARRAY_SIZE(measures); i++)
		into->of[i] += from->of[i];
	into->ns += from->ns;
}

static void hold_sample(struct pprof *pprof, const struct values *values)
{
	uint64_t id;

	is_new(pprof, &pprof->held, pprof->sample.items, pprof->sample.count * sizeof(uint64_t),
	       &id);
	add_values(id ? pprof->held.values.items[id - 1] : &pprof->others, values);
	pprof->is_full = pprof->held.values.count >= MAX_HELD_SAMPLES;
}

/* A part of a cause is a sample of its own, with no other measure. It is NULL for a plain row. */
static void add_sample(struct pprof *pprof, const struct profile_row *row, const char *cause,
		       const struct part *part)
{
	struct values values = {};

	for (size_t i = 0; i < ARRAY_SIZE(measures); i++) {
		enum weight weight = measures[i].weight;

		if (!part)
			values.of[i] = row_weight(row, weight);
		else if (weight == WEIGHT_CAUSES)
			values.of[i] = part->weight;
		values.ns = max_u64(values.ns, values.of[i]);
	}
	if (pprof->merges && !values.ns)
		return;
	pprof->sample.count = 0;
	push_labels(pprof, &row->key, cause);
	push_frames(pprof, &row->key);
	if (pprof->is_out_of_memory)
		return;
	if (pprof->merges)
		hold_sample(pprof, &values);
	else
		write_sample(pprof, pprof->sample.items, pprof->sample.count, &values);
}

/* Without the name of a socket or pipe: a profile store would keep a series for each. */
static const char *lasting_title(struct report *report, const struct group *cause)
{
	enum cause_kind kind = cause->heaviest.kind;
	bool is_on_descriptor = kind == CAUSE_CALL || kind == CAUSE_PIPE || kind == CAUSE_INPUT;

	return cause_title_of(report, cause->heaviest.row, kind,
			      is_on_descriptor ? "" : cause_on(cause));
}

int pprof_add(struct pprof *pprof, struct report *report, const struct causes *causes,
	      struct cb_error *err)
{
	pprof->has_operations |= report->profile.operations.values.count != 0;
	pprof->containers = container_names_list(report);
	intern_for_each(struct profile_row, row, &report->profile.rows)
		add_sample(pprof, row, "", NULL);
	intern_for_each(struct profile_row, row, &report->profile.operations)
		add_sample(pprof, row, "", NULL);
	vec_for_each(cause, &causes->ranks[RANK_LEADING].sorted) {
		const char *title = (pprof->merges ? lasting_title : cause_title)(report, *cause);

		vec_for_each(part, &(*cause)->parts)
			add_sample(pprof, part->row, title, part);
	}
	intern_deinit(&pprof->containers);
	vec_deinit(&pprof->frame_ids);
	return pprof->is_out_of_memory || report->ran_out_of_memory ? error_no_memory(err) : 0;
}

static int heavier_first(const void *left, const void *right)
{
	const struct values *a = *(void *const *)left, *b = *(void *const *)right;

	return compare_u64(b->ns, a->ns) ?: compare_u64(intern_index(a), intern_index(b));
}

static void write_held_samples(struct pprof *pprof)
{
	size_t count = 0;

	vec_sort(&pprof->held.values, heavier_first);
	intern_for_each(struct values, values, &pprof->held) {
		if (++count < PPROF_MAX_MERGED_SAMPLES)
			write_sample(pprof, intern_key(values),
				     intern_key_size(values) / sizeof(uint64_t), values);
		else
			add_values(&pprof->others, values);
	}
	if (!pprof->others.ns)
		return;

	uint64_t words[2 * MAX_LABELS + 1] = {
		[2 * MAX_LABELS] = frame_id(pprof, &(struct frame){ .name = OTHER_STACKS_FRAME })
	};

	write_sample(pprof, words, ARRAY_SIZE(words), &pprof->others);
}

static Pprof__Measure measure_of(struct pprof *pprof, const char *name, const char *unit)
{
	Pprof__Measure measure = PPROF__MEASURE__INIT;

	measure.name = string_index(pprof, name);
	measure.unit = string_index(pprof, unit);
	return measure;
}

int pprof_finish(struct pprof *pprof, const struct stream_info *info, uint64_t start_ns,
		 uint64_t end_ns, struct cb_error *err)
{
	/* What follows needs strings of its own. */
	pprof->is_full = false;
	write_held_samples(pprof);

	Pprof__Profile head = PPROF__PROFILE__INIT;
	Pprof__Measure period = measure_of(pprof, "wall", "nanoseconds");

	for (size_t i = 0; i < measure_count(pprof); i++) {
		Pprof__Measure measure = measure_of(pprof, measures[i].name, measures[i].unit);

		WRITE_ITEM(pprof, measures, &measure);
		if (measures[i].weight == pprof->weight)
			head.default_measure = measure.name;
	}
	WRITE_ITEM(pprof, comments, string_index(pprof, info->scope));
	head.start_ns = info->wall_offset_ns ? (int64_t)(start_ns + info->wall_offset_ns) : 0;
	head.duration_ns = (int64_t)(end_ns - start_ns);
	head.period_measure = &period;
	head.period = info->sample_hz ? (int64_t)(NS_PER_S / info->sample_hz) : 1;
	pprof__profile__pack_to_buffer(&head, &pprof->buffer);
	TRY(gzip_close(move(pprof->out), err));
	return pprof->is_out_of_memory ? error_no_memory(err) : 0;
}

int pprof_create(FILE *out, enum weight weight, bool merges, struct pprof **result,
		 struct cb_error *err)
{
	scoped(pprof) struct pprof *pprof = calloc(1, sizeof(*pprof));

	if (!pprof)
		return error_no_memory(err);
	pprof->buffer.append = append;
	pprof->weight = weight;
	pprof->merges = merges;
	pprof->held.value_size = sizeof(struct values);
	TRY(gzip_open(out, &pprof->out, err));
	string_index(pprof, "");
	*result = move(pprof);
	return 0;
}

void pprof_destroy(struct pprof *pprof)
{
	cleanup_gzip(&pprof->out);
	intern_deinit(&pprof->strings);
	intern_deinit(&pprof->functions);
	intern_deinit(&pprof->modules);
	intern_deinit(&pprof->frames);
	intern_deinit(&pprof->held);
	vec_deinit(&pprof->sample);
	free(pprof);
}

static int finish(void *state, const struct export_job *job, struct cb_error *err)
{
	const struct stream_totals *totals = correlator_totals(job->correlator);
	scoped(causes) struct causes causes = rank_causes(job->report);
	struct pprof **pprof = state;

	TRY(pprof_create(job->out, job->weight, false, pprof, err));
	TRY(pprof_add(*pprof, job->report, &causes, err));
	return pprof_finish(*pprof, job->info, totals->start_ns, totals->end_ns, err);
}

static void deinit(void *state)
{
	cleanup_pprof(state);
}

const struct export_format export_pprof = {
	.name = "pprof",
	.summary = "a profile with every weight, for `go tool pprof`",
	.is_binary = true,
	.takes_weight = true,
	.tells_threads_apart = true,
	.state_size = sizeof(struct pprof *),
	.finish = finish,
	.deinit = deinit,
};
