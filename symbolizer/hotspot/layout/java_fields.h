/* Where the JDK's classes, and those of our jar, have the fields that we read. */
#pragma once

#include "symbolizer/hotspot/layout/jvm.h"

enum { OBJECTS_SUPERCLASS_LIMIT = 32 };

/* Each row: our name, the class, the field, and its width in bytes or 0 for a reference. A `+`
 * marks a field that HotSpot itself adds to the class. In the tested JDKs it is the last of those.
 */
/* clang-format off */
#define JAVA_FIELD_ROWS(ROW) \
    ROW(THREAD_NAME, "java/lang/Thread", "name", 0) \
    ROW(THREAD_ID, "java/lang/Thread", "tid", 8) \
    ROW(THREAD_ADDRESS, "java/lang/Thread", "eetop", 8) \
    ROW(THREAD_BLOCKER, "java/lang/Thread", "parkBlocker", 0) \
    ROW(THREAD_STATUS, "java/lang/Thread", "threadStatus", 4) \
    ROW(THREAD_DAEMON, "java/lang/Thread", "daemon", 1) \
    ROW(THREAD_HOLDER, "java/lang/Thread", "holder", 0) \
    ROW(THREAD_CONTINUATION, "java/lang/Thread", "cont", 0) \
    ROW(THREAD_SCOPE, "java/lang/Thread", "headStackableScopes", 0) \
    ROW(THREAD_LOCALS, "java/lang/Thread", "threadLocals", 0) \
    ROW(LOCALS_TABLE, "java/lang/ThreadLocal$ThreadLocalMap", "table", 0) \
    ROW(LOCAL_VALUE, "java/lang/ThreadLocal$ThreadLocalMap$Entry", "value", 0) \
    ROW(LOCAL_HASH, "java/lang/ThreadLocal", "threadLocalHashCode", 4) \
    ROW(ATOMIC_VALUE, JAVA_CONCURRENT "atomic/AtomicReference", "value", 0) \
    ROW(TAG_KEY, "asprof/Profiler$Tag", "key", 0) \
    ROW(TAG_VALUE, "asprof/Profiler$Tag", "value", 0) \
    ROW(TAG_BELOW, "asprof/Profiler$Tag", "below", 0) \
    ROW(TAG_CHECK, "asprof/Profiler$Tag", "check", 4) \
    ROW(HOLDER_STATUS, "java/lang/Thread$FieldHolder", "threadStatus", 4) \
    ROW(HOLDER_DAEMON, "java/lang/Thread$FieldHolder", "daemon", 1) \
    ROW(STRING_VALUE, "java/lang/String", "value", 0) \
    ROW(STRING_CODER, "java/lang/String", "coder", 1) \
    ROW(LOCK_OWNER, JAVA_CONCURRENT "locks/AbstractOwnableSynchronizer", "exclusiveOwnerThread", 0) \
    ROW(VIRTUAL_CONTINUATION, JAVA_VIRTUAL, "cont", 0) \
    ROW(VIRTUAL_CARRIER, JAVA_VIRTUAL, "carrierThread", 0) \
    ROW(VIRTUAL_STATE, JAVA_VIRTUAL, "state", 4) \
    ROW(VIRTUAL_WAITER, JAVA_VIRTUAL, "+objectWaiter", 8) \
    ROW(VIRTUAL_SCHEDULER, JAVA_VIRTUAL, "DEFAULT_SCHEDULER", 0) \
    ROW(VIRTUAL_STARTED, JAVA_VIRTUAL, "STARTED", 4) \
    ROW(VIRTUAL_PARKED, JAVA_VIRTUAL, "PARKED", 4) \
    ROW(VIRTUAL_TIMED_PARKED, JAVA_VIRTUAL, "TIMED_PARKED", 4) \
    ROW(VIRTUAL_BLOCKED, JAVA_VIRTUAL, "BLOCKED", 4) \
    ROW(VIRTUAL_WAIT, JAVA_VIRTUAL, "WAIT", 4) \
    ROW(VIRTUAL_TIMED_WAIT, JAVA_VIRTUAL, "TIMED_WAIT", 4) \
    ROW(CONTINUATION_TAIL, JAVA_VM "Continuation", "tail", 0) \
    ROW(CHUNK_PARENT, JAVA_VM "StackChunk", "parent", 0) \
    ROW(CHUNK_SP, JAVA_VM "StackChunk", "sp", 4) \
    ROW(CHUNK_BOTTOM, JAVA_VM "StackChunk", "bottom", 4) \
    ROW(CHUNK_LOCK_COUNT, JAVA_VM "StackChunk", "+lockStackSize", 1) \
    ROW(CONTAINERS, JAVA_VM "ThreadContainers", "CONTAINER_REGISTRY", 0) \
    ROW(ROOT_THREADS, JAVA_ROOT "$TrackingRootContainer", "VTHREADS", 0) \
    ROW(ROOT_COUNT, JAVA_ROOT "$CountingRootContainer", "VTHREAD_COUNT", 0) \
    ROW(EXECUTOR_THREADS, JAVA_CONCURRENT "ThreadPerTaskExecutor", "threads", 0) \
    ROW(POOL_THREADS, JAVA_VM "SharedThreadContainer", "virtualThreads", 0) \
    ROW(SCOPE_PREVIOUS, JAVA_VM "StackableScope", "previous", 0) \
    ROW(SCOPE_FLOCK, "jdk/internal/misc/ThreadFlock$ThreadContainerImpl", "flock", 0) \
    ROW(FLOCK_THREADS, "jdk/internal/misc/ThreadFlock", "threads", 0) \
    ROW(REFERENT, "java/lang/ref/Reference", "referent", 0) \
    ROW(SET_MAP, JAVA_MAP "$CollectionView", "map", 0) \
    ROW(MAP_TABLE, JAVA_MAP, "table", 0) \
    ROW(MAP_NEXT_TABLE, JAVA_MAP, "nextTable", 0) \
    ROW(NODE_KEY, JAVA_MAP "$Node", "key", 0) \
    ROW(NODE_NEXT, JAVA_MAP "$Node", "next", 0) \
    ROW(TREE_FIRST, JAVA_MAP "$TreeBin", "first", 0) \
    ROW(ADDER_BASE, JAVA_CONCURRENT "atomic/Striped64", "base", 8) \
    ROW(ADDER_CELLS, JAVA_CONCURRENT "atomic/Striped64", "cells", 0) \
    ROW(CELL_VALUE, JAVA_CONCURRENT "atomic/Striped64$Cell", "value", 8)

enum java_field {
#define JAVA_FIELD_ENUMERATOR(name, ...) JAVA_##name,
    JAVA_FIELD_ROWS(JAVA_FIELD_ENUMERATOR)
#undef JAVA_FIELD_ENUMERATOR
    JAVA_FIELD_COUNT
};
/* clang-format on */

struct java_fields {
    struct jvm *jvm;
    /* The Klass that declares each, and its offset there: 0 until that class has been seen. */
    uint64_t classes[JAVA_FIELD_COUNT];
    uint32_t offsets[JAVA_FIELD_COUNT];

    /* Private. */
    bool is_searched[JAVA_FIELD_COUNT];
    uint64_t newest_searched_class;
};

size_t java_fields_width(enum java_field field);
/* The field's offset in an instance of the Klass `class`, or 0 if that has no such field. */
uint32_t java_fields_offset(struct java_fields *fields, uint64_t class, enum java_field field);
/* Finds the classes of all rows that the JVM has loaded by now, once a Thread has been read. The
 * first call takes a few milliseconds. */
void java_fields_find_classes(struct java_fields *fields);
