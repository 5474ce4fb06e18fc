/* Reads a stack from its leaf as an engineer would, with the plumbing folded:
 *
 *     tcp_sendmsg_[k] … write, SocketChannelImpl.write    [socket write]
 *     NioChannel.write … CoyoteWriter.flush               [via CoyoteWriter.flush]
 *     Page.doGet                                          Page.doGet
 *     HttpServlet.service … Thread.run                    (nothing)
 *
 * Plumbing is all code of a farther owner than the nearest that the stack has. */
#pragma once

#include "symbolizer/report/frame_roles.h"
#include "symbolizer/report/stack_totals.h"

struct stack_fold {
    const struct stack_tree *tree;
    struct string_table *names;
    frame_roles roles;
    /* The event samples idle threads too. */
    bool has_idle_threads;
};

void stack_fold_init(struct stack_fold *fold, const struct report *report,
                     const struct stack_totals *totals);
void stack_fold_free(struct stack_fold *fold);

struct fold_cursor {
    /* What is left of the stack, as stack_tree_step takes it. */
    uint32_t node;
    enum code_owner nearest_owner : 8;
    /* No code has been read yet; a class may have been. */
    bool is_at_leaf;
};

struct folded_frame {
    /* An id in `names`; 0 after the last. */
    uint32_t label;
    /* The one frame that the label names, or 0 for an activity. */
    uint32_t name;
    const struct activity *activity;
};

struct fold_cursor stack_fold_begin(const struct stack_fold *fold, uint32_t node);
struct folded_frame stack_fold_next(const struct stack_fold *fold, struct fold_cursor *cursor);
