/* What kind of code a frame is. Recordings store these numbers: add only at the end. */
#pragma once

#include <stdbool.h>

enum frame_kind {
    /* The input does not say. */
    FRAME_UNKNOWN,
    FRAME_NATIVE,
    FRAME_KERNEL,
    /* Code that a JVM generated and that is no method: an intrinsic, an adapter, a dispatch stub.
     */
    FRAME_STUB,
    /* A Java method whose tier is not known. */
    FRAME_JAVA,
    FRAME_INTERPRETED,
    FRAME_C1,
    FRAME_COMPILED,
    FRAME_INLINED,
    /* A Java method declared `native`. */
    FRAME_JAVA_NATIVE,
    /* The leaf of an allocation, lock or exception: a name such as `java/lang/String` or `byte[]`.
     */
    FRAME_CLASS,
    /* `[truncated]`, `[incomplete: CAUSE]` or `[lost]`. */
    FRAME_MARKER,
    /* Code of another JIT runtime, named by its perf map. */
    FRAME_FOREIGN_JIT,
    /* A Java method that may have been running; see suspects.h. */
    FRAME_SUSPECT,
    FRAME_KIND_COUNT,
};

static inline bool frame_kind_is_java(enum frame_kind kind)
{
    return kind >= FRAME_JAVA && kind <= FRAME_JAVA_NATIVE;
}
