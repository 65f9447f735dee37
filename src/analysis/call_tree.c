#include "analysis/call_tree.h"

static uint64_t key_of(const struct tree_node *parent, uint32_t index)
{
	return (uint64_t)(parent ? parent->index + 1 : 0) << 32 | index;
}

bool call_tree_enter(struct call_tree *tree, struct tree_node **node, const char *name)
{
	const void *entry = intern(&tree->names, name, strlen(name), NULL);
	struct tree_node *parent = *node;
	bool is_new;

	if (!entry)
		return false;

	uint64_t key = key_of(parent, intern_index(entry));

	tree->nodes.value_size = sizeof(struct tree_node);
	*node = intern(&tree->nodes, &key, sizeof(key), &is_new);
	if (*node && is_new)
		**node = (struct tree_node){ parent, intern_key(entry), intern_index(*node),
					     intern_index(entry), parent ? parent->depth + 1 : 1 };
	return *node;
}

static bool enter_frame(struct call_tree *tree, struct tree_node **node, const struct frame *frame)
{
	if (!frame->location_count)
		return call_tree_enter(tree, node, frame->name);
	for (uint32_t i = frame->location_count; i--;)
		if (!call_tree_enter(tree, node, frame->locations[i].function))
			return false;
	return true;
}

bool call_tree_enter_stack(struct call_tree *tree, struct tree_node **node,
			   const struct stack *stack)
{
	uint64_t key = key_of(*node, stack->index);
	struct tree_node *known = map_get(&tree->by_stack, key);

	if (known) {
		*node = known;
		return true;
	}
	if (stack->state == STACK_INCOMPLETE && !call_tree_enter(tree, node, INCOMPLETE_FRAME))
		return false;
	for (uint32_t i = stack->count; i--;)
		if (!enter_frame(tree, node, stack->frames[i]))
			return false;
	return !*node || map_put(&tree->by_stack, key, *node);
}

void call_tree_deinit(struct call_tree *tree)
{
	intern_deinit(&tree->nodes);
	intern_deinit(&tree->names);
	map_deinit(&tree->by_stack, NULL);
}

bool tree_path_set(struct tree_path *path, const struct tree_node *node)
{
	size_t depth = node ? node->depth : 0;

	path->nodes.count = 0;
	if (!vec_reserve(&path->nodes, depth))
		return false;
	path->nodes.count = depth;
	for (; node; node = node->parent)
		path->nodes.items[node->depth - 1] = node;
	return true;
}
