#include "analysis/operations.h"

#include "base/numbers.h"

static void select_operations(struct report *report, struct parts *parts)
{
	intern_for_each(struct profile_row, row, &report->profile.operations) {
		struct operation_name title = operation_title(operation_of_key(&row->key));
		struct part part = { row, row->tally.latency.total_ns,
				     report_intern(report, title.text) };

		report->ran_out_of_memory |= !vec_push(parts, part);
	}
}

static struct group_key by_operation(struct report *report, const struct part *part)
{
	return (struct group_key){ part->row->key.target, NULL, part->row->key.operation };
}

static struct group_key by_operation_site(struct report *report, const struct part *part)
{
	return (struct group_key){ part->row->key.target, part->row->key.stack,
				   part->row->key.operation };
}

struct groups group_operations(struct report *report, bool by_site)
{
	scoped(vec) struct parts parts = {};

	select_operations(report, &parts);
	return group_parts(report, &parts, by_site ? by_operation_site : by_operation);
}

static bool has_subject(const char *target)
{
	return *target && strcmp(target, "anon_inode:[io_uring]") != 0;
}

static bool waited_for_operations(const struct profile_key *key)
{
	return key->is_in_call && has_subject(key->target) &&
	       (syscall_awaits_operations(key->syscall, INTERFACE_IO_URING) ||
		syscall_awaits_operations(key->syscall, INTERFACE_AIO));
}

static bool own_file_row(const struct profile_row *row, uint64_t *weight)
{
	return file_row(row, weight) && !waited_for_operations(&row->key);
}

struct groups group_files(struct report *report)
{
	scoped(vec) struct parts operations = {};
	scoped(vec) struct parts parts = {};
	bool has_operations = report->profile.operations.values.count;

	select_parts(report, &report->profile, has_operations ? own_file_row : file_row, NULL,
		     &parts);
	select_operations(report, &operations);
	vec_for_each(part, &operations)
		report->ran_out_of_memory |= *part->row->key.target && !vec_push(&parts, *part);

	struct groups files = group_parts(report, &parts, by_target);

	intern_for_each(struct profile_row, row, &report->profile.rows) {
		struct group_key key = { row->key.target };
		struct group *file = has_operations && waited_for_operations(&row->key)
					     ? intern_find(&files.by_key, &key, sizeof(key))
					     : NULL;

		for (int state = 0; file && state < THREAD_STATES; state++)
			file->tally.ns[state] += row->tally.ns[state];
		if (file)
			file->waiting_ns += row_weight(row, WEIGHT_IDLE);
	}
	return files;
}

/* An operation has the stack of the call that submitted it. */
void name_submitted_files(struct report *report, struct parts *parts)
{
	scoped(intern) struct intern files = { .value_size = sizeof(char *) }; /* "" for several */

	intern_for_each(struct profile_row, row, &report->profile.operations) {
		const char **file = intern(&files, &row->key.stack, sizeof(void *), NULL);

		if (file)
			*file = !*file || !strcmp(*file, row->key.target) ? row->key.target : "";
		report->ran_out_of_memory |= !file;
	}
	vec_for_each(part, parts) {
		const struct stack *stack = part->row->key.stack;
		const char **file =
			part->kind == CAUSE_CALL && stack->count && !has_subject(part->on)
				? intern_find(&files, &stack, sizeof(void *))
				: NULL;

		if (file && **file == '/') {
			part->kind = CAUSE_FILE;
			part->on = report_intern(report, *file);
		}
	}
}

struct tally cause_operations(struct report *report, const struct group *cause)
{
	scoped(intern) struct intern files = {};
	scoped(intern) struct intern stacks = {};
	struct tally sum = {};

	if (!report->profile.operations.values.count)
		return sum;
	vec_for_each(part, &cause->parts) {
		const struct profile_key *key = &part->row->key;
		bool is_named_by_submission = strcmp(part->on, key->target) != 0;

		if (waited_for_operations(key) || is_named_by_submission)
			report->ran_out_of_memory |= !intern_string(&files, part->on);
		else if (key->stack->count)
			report->ran_out_of_memory |=
				!intern(&stacks, &key->stack, sizeof(void *), NULL);
	}
	intern_for_each(struct profile_row, row, &report->profile.operations)
		if (intern_find(&files, row->key.target, strlen(row->key.target)) ||
		    intern_find(&stacks, &row->key.stack, sizeof(void *)))
			report->ran_out_of_memory |= !tally_merge(&sum, &row->tally);
	return sum;
}

bool report_lacks_operations(const struct report *report)
{
	return !report->profile.operations.values.count && report_uses_io_uring(report);
}
