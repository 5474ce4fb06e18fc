/* The process that makes parsers: this program, executed anew under another name.
 *
 *     collector ─┬─ launcher    forks a parser for each socket and memory limit that it is sent
 *                ├─ parser      a child of the collector, which can therefore end and reap it
 *                └─ parser
 *
 * The collector does not fork parsers itself. They would hold a copy of its memory, and would have
 * to close its descriptors, which blocks if one is of a file on a FUSE mount that hangs. */
#pragma once

#include "symbolizer/base/own_child.h"

/* The launcher's argv[0]. */
#define LAUNCHER_NAME "asprof-launcher"

/* Its socket, and each parser's. Both end when that closes or the collector dies. */
enum { LAUNCHER_CHANNEL_FD = OWN_CHILD_CHANNEL_FD };

_Noreturn void launcher_run(void);
