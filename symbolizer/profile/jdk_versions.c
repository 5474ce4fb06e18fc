#include "symbolizer/profile/jdk_versions.h"

#include "symbolizer/base/text.h"

#include <stdlib.h>
#include <string.h>

/* Recordings hold these words, and reports look for them. */
static const char START[] = "JDK ";
static const char UNTESTED[] = " is known to asprof-sys only from its source, and untested";
static const char UNKNOWN[] = " is newer than any that asprof-sys knows";

void jdk_add_caveat(struct buffer *out, unsigned version)
{
    if (version > JDK_NEWEST_TESTED)
        buffer_format(out, "%s%u%s", START, version,
                      version > JDK_NEWEST_KNOWN ? UNKNOWN : UNTESTED);
}

unsigned jdk_copy_caveat(struct buffer *out, const char *reason)
{
    for (const char *next = reason; (next = strstr(next, START)); next++) {
        char *rest;
        unsigned version = (unsigned)strtoul(next + strlen(START), &rest, 10);
        const char *words = text_starts_with(rest, UNKNOWN) ? UNKNOWN : UNTESTED;
        if (version && text_starts_with(rest, words)) {
            buffer_format(out, "%s%u%s", START, version, words);
            return version;
        }
    }
    return 0;
}
