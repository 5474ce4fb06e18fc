/* Taking from a process all that parsing does not need. Each returns 0 or a negative errno. */
#pragma once

#include <stddef.h>

/* Gives up ids and capabilities, forbids tracing, and limits CPU time. Children inherit all of
 * this. */
int sandbox_drop_privileges(void);

/* Allows `bytes` more than are mapped now. */
int sandbox_limit_memory(size_t bytes);

/* From here on the process can only allocate memory, read the descriptors that it is sent, and
 * write to `channel_fd`. Other system calls fail with EPERM. */
int sandbox_filter_calls(int channel_fd);
