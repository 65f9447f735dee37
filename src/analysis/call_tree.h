/* Stacks as a tree of function names, with a node for each inlined function. All zeroes is empty.
 */
#pragma once

#include "model/stacks.h"

/* The root of a stack whose outer frames are missing. */
#define INCOMPLETE_FRAME "[incomplete]"
/* Stands for the code of time that no sample or switch gave a stack. */
#define NO_STACK_FRAME "[no stack]"

/* It lasts as long as its tree, and does not move. */
struct tree_node {
	struct tree_node *parent; /* NULL at the top */
	const char *name;
	uint32_t index;	     /* dense; a parent's is below its children's */
	uint32_t name_index; /* dense */
	uint32_t depth;	     /* 1 at the top */
	uint64_t weight;     /* for the tree's owner */
};

struct call_tree {
	struct intern nodes;
	struct intern names;
	struct map by_stack;
};

void call_tree_deinit(struct call_tree *tree);

/* These move `*node`, which is NULL above the top, down the tree. False when out of memory. */
bool call_tree_enter(struct call_tree *tree, struct tree_node **node, const char *name);
bool call_tree_enter_stack(struct call_tree *tree, struct tree_node **node,
			   const struct stack *stack);

static inline struct tree_node *call_tree_node(const struct call_tree *tree, size_t index)
{
	return tree->nodes.values.items[index];
}

static inline const char *call_tree_name(const struct call_tree *tree, size_t name_index)
{
	return intern_key(tree->names.values.items[name_index]);
}

/* The nodes from the top down to one. Start with all zeroes, and free `nodes`. */
struct tree_path {
	VEC(const struct tree_node *) nodes;
};

/* `node` may be NULL. False when out of memory. */
bool tree_path_set(struct tree_path *path, const struct tree_node *node);
