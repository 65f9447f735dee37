/* A line for each stack: "thread;main;load;read 1200". */
#include <inttypes.h>

#include "analysis/call_tree.h"
#include "base/text.h"
#include "export/export.h"
#include "render/cause_text.h"
#include "syscalls/syscalls.h"

struct folded {
	struct call_tree tree;
	struct tree_path path;
	struct map escaped; /* by a name's index */
};

/* Below `node`, which is NULL for the top. */
static bool add_row(struct call_tree *tree, struct tree_node *node, const struct profile_row *row,
		    uint64_t amount)
{
	const struct profile_key *key = &row->key;

	if (!amount)
		return true;
	if ((*key->comm && !call_tree_enter(tree, &node, key->comm)) ||
	    !call_tree_enter_stack(tree, &node, key->stack))
		return false;
	if (key->is_in_call && !call_tree_enter(tree, &node, syscall_name(key->syscall).text))
		return false;
	if (!key->is_in_call && !key->stack->count && !call_tree_enter(tree, &node, NO_STACK_FRAME))
		return false;
	if (key->operation &&
	    !call_tree_enter(tree, &node, operation_title(operation_of_key(key)).text))
		return false;
	node->weight += amount;
	return true;
}

static bool add_causes(struct call_tree *tree, struct report *report)
{
	scoped(causes) struct causes causes = rank_causes(report);

	vec_for_each(cause, &causes.ranks[RANK_LEADING].sorted) {
		struct tree_node *top = NULL;

		if (!call_tree_enter(tree, &top, cause_title(report, *cause)))
			return false;
		vec_for_each(part, &(*cause)->parts)
			if (!add_row(tree, top, part->row, part->weight))
				return false;
	}
	return !report->ran_out_of_memory;
}

static const char *escaped_name(struct folded *folded, const struct tree_node *node)
{
	char *name = map_get(&folded->escaped, node->name_index);

	if (name)
		return name;
	name = text_escape(node->name, ";");
	if (!name || map_put(&folded->escaped, node->name_index, name))
		return name;
	free(name);
	return NULL;
}

static bool write_line(struct folded *folded, const struct tree_node *leaf, FILE *out)
{
	if (!tree_path_set(&folded->path, leaf))
		return false;
	vec_for_each(node, &folded->path.nodes) {
		const char *name = escaped_name(folded, *node);

		if (!name)
			return false;
		fputs(name, out);
		fputc(*node == leaf ? ' ' : ';', out);
	}
	fprintf(out, "%" PRIu64 "\n", leaf->weight);
	return true;
}

static int finish(void *state, const struct export_job *job, struct cb_error *err)
{
	struct folded *folded = state;
	const struct profile *profile = &job->report->profile;
	const struct intern *rows =
		job->weight == WEIGHT_OPERATIONS ? &profile->operations : &profile->rows;

	if (job->weight == WEIGHT_CAUSES && !add_causes(&folded->tree, job->report))
		return error_no_memory(err);
	intern_for_each(struct profile_row, row, rows)
		if (!add_row(&folded->tree, NULL, row, row_weight(row, job->weight)))
			return error_no_memory(err);
	intern_for_each(struct tree_node, node, &folded->tree.nodes)
		if (node->weight && !write_line(folded, node, job->out))
			return error_no_memory(err);
	if (!folded->tree.nodes.values.count)
		job->say("warning: nothing in the recording has this weight; try another --weight");
	return 0;
}

static void deinit(void *state)
{
	struct folded *folded = state;

	call_tree_deinit(&folded->tree);
	vec_deinit(&folded->path.nodes);
	map_deinit(&folded->escaped, free);
}

const struct export_format export_folded = {
	.name = "folded",
	.summary = "a line for each stack, for flame graph tools",
	.takes_weight = true,
	.state_size = sizeof(struct folded),
	.finish = finish,
	.deinit = deinit,
};
