/* A report's samples as a snapshot has them: numbered methods, and a call tree for each thread. */
#pragma once

#include "symbolizer/report/report.h"

/* Whole numbers, rounded so that their sums hold. */
struct nps_amounts {
    uint64_t hits;
    uint64_t time_us;
    /* The part of that time in which the thread was running. */
    uint64_t cpu_time_us;
};

struct nps_node {
    /* An index in the thread's nodes, less than its own. */
    uint32_t parent;
    uint32_t method;
    uint32_t child_count;
    struct nps_amounts self;
    struct nps_amounts total;
};

struct nps_thread {
    /* Ids in `report->names`, or 0. */
    uint32_t process;
    uint32_t name;
    /* The first stands for the thread itself. */
    VECTOR(struct nps_node) nodes;
};

struct nps_method {
    /* An id in `report->names`. */
    uint32_t name;
    bool is_java;
};

struct nps_trees {
    /* The first is that of the threads' own nodes, and has no name. */
    VECTOR(struct nps_method) methods;
    VECTOR(struct nps_thread) threads;
};

/* What a sample lasts if the input does not say. */
#define NPS_UNWEIGHED_SAMPLE_NS NS_PER_MS

/* Free the trees even if this fails. */
int nps_trees_build(const struct report *report, struct nps_trees *trees, struct error *error);
void nps_trees_free(struct nps_trees *trees);
