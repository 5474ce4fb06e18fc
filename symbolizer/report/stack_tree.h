/* The stacks of a report as one tree, in which stacks that read the same are one node.
 *
 * The tree is no copy. A node is the first stack of the report's profile, or of its base, that read
 * so. The tree stores only which stacks those are, and which node each of the others became. */
#pragma once

#include "symbolizer/report/report.h"

/* Node 0 is the empty stack, whose label is 0. */
struct stack_tree;

/* What a frame reads as, such as the id of its name. Frames with one label are the same. */
typedef uint32_t frame_labeller(void *context, const struct report_source *source, uint32_t frame);

struct stack_tree *stack_tree_new(const struct report *report, frame_labeller *label_of,
                                  void *context);
void stack_tree_free(struct stack_tree *tree);

/* The node of a stack of `source`, which is the report's `source` or `base`. */
uint32_t stack_tree_add(struct stack_tree *tree, const struct report_source *source,
                        uint32_t stack);
/* The child of the node `parent` with this label, for a frame that no profile has. */
uint32_t stack_tree_add_child(struct stack_tree *tree, uint32_t parent, uint32_t label);
/* Releases what only adding needs. */
void stack_tree_finish(struct stack_tree *tree);

struct stack_step {
    uint32_t label;
    /* For the next step towards the root. It reads as the parent node does, but may be another
     * number: do not compare it with nodes. */
    uint32_t caller;
};
/* `from` is a node, or the `caller` of an earlier step. */
struct stack_step stack_tree_step(const struct stack_tree *tree, uint32_t from);

/* Nodes and callers are below this. */
uint32_t stack_tree_number_limit(const struct stack_tree *tree);

/* Labels, such as ids in `report->names`. */
typedef VECTOR(uint32_t) name_path;
/* Adds those from `node` to its root. */
void stack_tree_add_labels(const struct stack_tree *tree, uint32_t node, name_path *labels);

/* Visits each node but 0 in preorder, with children in the order in which they were added. */
typedef void node_visitor(void *context, uint32_t node, uint32_t label, uint32_t depth);
void stack_tree_visit(const struct stack_tree *tree, node_visitor *visit, void *context);
