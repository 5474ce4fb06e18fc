/* The numbers of the recording format, which docs/reference/recording-format.md describes. They are
 * promises: add sections at the end, and raise the version only for what an older reader would
 * misread. */
#pragma once

enum { RECORDING_VERSION = 2 };

enum recording_section {
    /* Rows. */
    SECTION_HEAD,
    SECTION_EVENTS,
    SECTION_PROCESSES,
    SECTION_THREADS,
    SECTION_COUNTERS,
    SECTION_PROPERTIES,
    SECTION_WARNINGS,

    /* The columns of the stack tree. */
    SECTION_STACK_HEAD,
    SECTION_CHAIN_PARENT,
    SECTION_CHAIN_LENGTH,
    SECTION_NODE,
    SECTION_NODE_OVERFLOW,
    SECTION_NODE_KIND,
    SECTION_CALLEE_FUNCTION,
    SECTION_SITE_LINE,
    SECTION_FUNCTION_OWNER,
    SECTION_FUNCTION_MODIFIERS,
    SECTION_STRING,
    SECTION_STRING_LENGTH,

    /* The columns of the samples. */
    SECTION_SAMPLE_TIME,
    SECTION_SAMPLE_STACK,
    SECTION_SAMPLE_THREAD,
    SECTION_SAMPLE_EVENT,
    SECTION_SAMPLE_STATE,
    SECTION_SAMPLE_COUNT,
    SECTION_SAMPLE_WEIGHT,
    SECTION_SAMPLE_OBSERVED,
    SECTION_SAMPLE_SPAN,

    /* Rows, and a column of the samples that is absent if none of them has tags. */
    SECTION_TAGS,
    SECTION_SAMPLE_TAGS,

    SECTION_COUNT,
};

/* Strings, owners and functions are numbered from 1, and defined where they are first used. */
enum { RECORDING_DEFINED_HERE = 0 };

/* A node is one byte, `tier << 6 | site << 3 | callee`, because the three predict one another. A
 * callee or site of NODE_PLACE_MASK or more goes on in the column of overflows. */
enum { NODE_PLACE_MASK = 7, NODE_SITE_SHIFT = 3, NODE_TIER_SHIFT = 6 };

enum node_tier {
    /* The kind of the site's latest node. */
    NODE_SAME_KIND,
    NODE_INTERPRETED,
    NODE_INLINED,
    /* The column of kinds has it. */
    NODE_OTHER_KIND,
};

/* In the column of counts: the 8 bytes of a double follow. Any other value is twice the count. */
enum { RECORDING_FRACTIONAL_COUNT = 1 };

/* The text fields of a process in their stored order, as pointers. */
#define RECORDING_PROCESS_TEXTS(process)                                               \
    {                                                                                  \
        &(process)->name, &(process)->host, &(process)->cgroup, &(process)->container, \
            &(process)->java_mode, &(process)->java_reason, &(process)->java_version,  \
            &(process)->java_inlining, &(process)->pod, &(process)->build_ids          \
    }
