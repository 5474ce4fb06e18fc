/* Why a stack falls short of its root, or why the agent's stack was not used. Recordings store a
 * cause's words and never its number, so the order here is free and the words are not. */
#pragma once

enum cause {
    CAUSE_NONE,

    /* Native frames. */
    CAUSE_STACK_NOT_COPIED,
    CAUSE_NO_UNWIND_INFORMATION,
    CAUSE_BAD_NATIVE_FRAME,
    CAUSE_LOST_REGISTER,
    CAUSE_STACK_SWITCH,
    CAUSE_UNKNOWN_CODE,
    CAUSE_32_BIT_PROGRAM,

    /* Java frames, walked from outside. */
    CAUSE_EXITED,
    CAUSE_CODE_REPLACED,
    CAUSE_INTERPRETED_FRAME,
    CAUSE_COMPILED_FRAME,
    CAUSE_STUB_FRAME,
    CAUSE_ENTRY_FRAME,
    CAUSE_FROZEN_FRAMES,
    CAUSE_NO_LAST_JAVA_FRAME,
    CAUSE_JAVA_OFF,
    CAUSE_NO_WALKER,

    /* AsyncGetCallTrace gave no stack. */
    CAUSE_CLASS_EVENTS_OFF,
    CAUSE_IN_COLLECTION,
    CAUSE_UNKNOWN_NATIVE_FRAME,
    CAUSE_UNWALKABLE_NATIVE_FRAME,
    CAUSE_UNKNOWN_JAVA_FRAME,
    CAUSE_UNWALKABLE_JAVA_FRAME,
    CAUSE_UNKNOWN_THREAD_STATE,
    CAUSE_THREAD_EXITING,
    CAUSE_DEOPTIMISING,
    CAUSE_AT_SAFEPOINT,
    CAUSE_UNKNOWN_FAILURE,

    /* The agent did not dare to call it. */
    CAUSE_IN_JVM,
    CAUSE_IN_STUB,
    CAUSE_PARTIAL_FRAME,
    CAUSE_AGENT_BUSY,

    /* The agent's stack was of no use. */
    CAUSE_NO_ANSWER,
    CAUSE_NO_FRAMES,
    CAUSE_UNNAMED_METHOD,
    CAUSE_DIFFERED,
    CAUSE_STOPPED_SHORT,
    CAUSE_UNJOINABLE,
    CAUSE_UNVERIFIED_ROOT,

    /* The collector had nothing to walk, or nothing to walk it with. */
    CAUSE_NO_STACK,
    CAUSE_NO_ROOM,
    CAUSE_LEFT_CPU_UNSAMPLED,
    CAUSE_RUNNING,
    CAUSE_IN_KERNEL,
    CAUSE_NOT_TRACEABLE,
    CAUSE_WOKE_UP,
    CAUSE_OUT_OF_MEMORY,
    CAUSE_OUT_OF_DESCRIPTORS,
    CAUSE_NOT_CAPTURED,

    CAUSE_COUNT,
};

/* What follows `[incomplete: ` in a stack. Empty for CAUSE_NONE. */
const char *cause_words(enum cause cause);
