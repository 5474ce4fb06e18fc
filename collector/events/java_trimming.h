/* Cuts the stack of an exception or a park back to the Java code that caused it. */
#pragma once

#include "symbolizer/profile/walked_stack.h"

#define JAVA_UNKNOWN_CLASS "[unknown class]"

/* An exception's class is read later, when another may have taken its place. Whether it cannot
 * have, or the walk from JVM_FillInStackTrace has its constructor. */
bool java_confirm_exception(const struct walked_stack *walk, const char *class_name);
/* For a walk from JVM_FillInStackTrace: leaves the creation site as the leaf. `class_name` is the
 * exception's, or NULL if unknown. False if an existing exception's trace was filled in again. */
bool java_trim_exception(struct walked_stack *walk, const char *class_name);

/* Drops the frames above the innermost Java frame: all, if there is none. */
void java_trim_to_java(struct walked_stack *walk);
/* For a walk from a futex call: leaves Unsafe.park as the leaf. False if the call was no park. */
bool java_trim_park(struct walked_stack *walk);
/* After java_trim_park: whether the stack shows that the park is for a lock. */
bool java_confirm_lock(const struct walked_stack *walk);
/* Down to the method that gives up a monitor or a lock. */
void java_trim_unlock(struct walked_stack *walk);
