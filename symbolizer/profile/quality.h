/* The names of the markers and counters that say how good a profile is. Recordings store them. */
#pragma once

#define MARKER_TRUNCATED "[truncated]"
/* Stands for the middle of a stack that is too deep. */
#define MARKER_LEFT_OUT "[frames left out]"
#define MARKER_LOST "[lost]"
/* Followed by the cause and `]`. */
#define MARKER_INCOMPLETE_PREFIX "[incomplete: "

/* Each stack of a Java thread counts in exactly one of these three. */
#define COUNTER_JAVA_AGENT "java.agent"
#define COUNTER_JAVA_WALKER "java.walker"
#define COUNTER_JAVA_INCOMPLETE "java.incomplete"
/* Samples for which both sources gave a whole stack, and those where the methods were the same. */
#define COUNTER_JAVA_COMPARED "java.compared"
#define COUNTER_JAVA_AGREED "java.agreed"
/* Stacks that were checked for approximate inlining. Where there are none, no stack is flagged. */
#define COUNTER_JAVA_PLACED "java.placed"
#define COUNTER_TRUNCATED "truncated"
/* Stacks with a frame that has no name because its file could not be read or parsed. */
#define COUNTER_UNNAMED "unnamed"

/* Each of these is followed by a cause. */
/* Samples that were dropped. Their weight is in the profile as `[lost]`. */
#define COUNTER_LOST_PREFIX "lost."
/* Stacks, Java or native, that did not reach their root. */
#define COUNTER_INCOMPLETE_PREFIX "incomplete."
/* Samples for which the agent gave no whole stack. */
#define COUNTER_AGENT_FAILED_PREFIX "agent-failed."
/* Samples that lack some or all of their tags. */
#define COUNTER_TAGS_PREFIX "tags."
#define TAGS_CAUSE_TOO_MANY "too many at once"
/* Followed by an event: occurrences that another sample's weight stands for. */
#define COUNTER_THINNED_PREFIX "thinned."
