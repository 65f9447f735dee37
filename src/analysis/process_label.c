#include "analysis/process_label.h"

#include <stdio.h>

#include "base/numbers.h"
#include "base/text.h"

#define MAX_ARGUMENTS 256 /* that are compared */
#define MAX_PROGRAM_BYTES 24
#define CUT "…"

struct use {
	uint32_t processes;
	uint32_t last_process; /* one more than its index */
};

struct command {
	const char *program;
	const char *arguments[MAX_ARGUMENTS];
	size_t count;
	size_t bytes; /* of it all, with spaces */
};

static const char *last_component(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}

/* A title that was set before we attached stands in place of the arguments, as one. */
static bool is_title(const char *first)
{
	return *first != '/' && strchr(first, ' ');
}

static void split(const struct traced_process *process, struct command *out)
{
	const char *end = process->argv + process->argv_bytes;
	const char *first = process->argv_bytes && *process->argv ? process->argv : process->comm;

	out->program = is_title(first) ? first : last_component(first);
	out->count = 0;
	out->bytes = strlen(out->program);
	for (const char *at = process->argv + strlen(process->argv) + 1;
	     at < end && out->count < MAX_ARGUMENTS; at += strlen(at) + 1) {
		if (*at) {
			out->arguments[out->count++] = at;
			out->bytes += 1 + strlen(at);
		}
	}
}

static uint64_t use_key(const char *program, const char *argument)
{
	return hash_add(hash_bytes(program, strlen(program)),
			hash_bytes(argument, strlen(argument)));
}

/* Without memory the counts stay short, and a label may be less telling. */
static void count_uses(struct process_labels *labels, const struct correlator *correlator)
{
	struct command command;

	labels->has_counted = true;
	labels->uses.value_size = sizeof(struct use);
	for (uint32_t i = 0; i < correlator_totals(correlator)->processes; i++) {
		split(correlator_process(correlator, i), &command);
		for (size_t k = 0; k < command.count; k++) {
			uint64_t key = use_key(command.program, command.arguments[k]);
			struct use *use = intern(&labels->uses, &key, sizeof(key), NULL);

			if (use && use->last_process != i + 1)
				*use = (struct use){ use->processes + 1, i + 1 };
		}
	}
}

/* Of equally rare arguments, an input file says more than an option, its value or a scratch file.
 */
static int64_t interest(const struct process_labels *labels, const struct command *command,
			size_t index)
{
	const char *argument = command->arguments[index];
	const char *before = index ? command->arguments[index - 1] : "";
	const char *name = last_component(argument);
	uint64_t key = use_key(command->program, argument);
	const struct use *use = intern_find(&labels->uses, &key, sizeof(key));
	int64_t score = use ? -16 * (int64_t)use->processes : 0;
	bool is_repeated = false;

	for (size_t i = index + 1; i < command->count && !is_repeated; i++)
		is_repeated = !strcmp(last_component(command->arguments[i]), name);
	score += 3 * is_repeated + 2 * (*before != '-') + (strchr(name, '.') != NULL);
	score -= 4 * (*argument == '-');
	return score - 3 * (starts_with(argument, "/tmp/") && name == argument + 5);
}

static bool is_continuation(char byte)
{
	return (byte & 0xc0) == 0x80;
}

/* Appends as much of the start of `text` as keeps the label within `limit` bytes. */
static void add_start(struct process_label *label, const char *text, size_t limit)
{
	size_t used = strlen(label->text);
	size_t length = min_u64(strlen(text), less_or_zero(limit, used));

	while (length && is_continuation(text[length]))
		length--;
	snprintf(label->text + used, sizeof(label->text) - used, "%.*s%s", (int)length, text,
		 text[length] ? CUT : "");
}

/* A path loses its first folders, and anything else its end. */
static void add_argument(struct process_label *label, const char *argument)
{
	size_t room = less_or_zero(PROCESS_LABEL_BYTES, strlen(label->text));
	bool is_path = !strchr(argument, ' ');

	for (const char *slash;
	     is_path && strlen(argument) > room && (slash = strchr(argument, '/')) && slash[1];)
		argument = slash + 1;
	add_start(label, argument, PROCESS_LABEL_BYTES);
}

struct process_label process_label(struct process_labels *labels,
				   const struct correlator *correlator,
				   const struct traced_process *process)
{
	struct process_label label = {};
	struct command command;
	size_t best = 0;
	int64_t best_interest = INT64_MIN;

	if (process->title) {
		add_start(&label, process->title, PROCESS_LABEL_BYTES);
		return label;
	}
	split(process, &command);
	if (command.bytes <= PROCESS_LABEL_BYTES || !command.count || is_title(command.program)) {
		add_start(&label, command.program, PROCESS_LABEL_BYTES);
		for (size_t i = 0; i < command.count && command.bytes <= PROCESS_LABEL_BYTES; i++) {
			add_start(&label, " ", PROCESS_LABEL_BYTES);
			add_start(&label, command.arguments[i], PROCESS_LABEL_BYTES);
		}
		return label;
	}
	if (!labels->has_counted)
		count_uses(labels, correlator);
	for (size_t i = 0; i < command.count; i++) {
		int64_t score = interest(labels, &command, i);

		if (score > best_interest) {
			best = i;
			best_interest = score;
		}
	}
	add_start(&label, command.program, MAX_PROGRAM_BYTES);
	add_start(&label, best ? " " CUT " " : " ", PROCESS_LABEL_BYTES);
	add_argument(&label, command.arguments[best]);
	return label;
}
