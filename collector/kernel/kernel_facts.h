/* What must be known of the running kernel and cannot be probed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether reading user memory from a BPF sampling interrupt can freeze this kernel: 5.19 to 6.3,
 * before the fixes in 6.1.36 and 6.3.10. */
bool kernel_can_freeze(void);
/* The same from `uname -r`, `uname -v` and /proc/version_signature (which may be empty). The last
 * two hold the true version on Debian and Ubuntu, whose release strings always end in `.0`. */
bool kernel_version_can_freeze(const char *release, const char *version, const char *signature);

/* What our time namespace adds to the kernel's monotonic clock. */
int64_t kernel_clock_offset_ns(void);
