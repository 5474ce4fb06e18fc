/* How well each JDK is known, and the words that tell a user so. */
#pragma once

#include "symbolizer/base/buffer.h"

enum {
    /* A later JVM must prove what the walker assumes of it. */
    JDK_NEWEST_TESTED = 25,
    /* From its source alone. */
    JDK_NEWEST_KNOWN = 27,
};

/* Appends a clause such as `JDK 99 is newer than any that asprof-sys knows`, or nothing for a JDK
 * that is tested. */
void jdk_add_caveat(struct buffer *out, unsigned version);
/* Appends that clause, in the recorder's words, if a process's `java_reason` has it. Returns the
 * version that it names, or 0. */
unsigned jdk_copy_caveat(struct buffer *out, const char *reason);
