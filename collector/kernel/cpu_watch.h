/* Tells which CPUs have come online. A CPU that goes offline silences its perf events for good, and
 * it can be back before the list of online CPUs is read again. */
#pragma once

#include "symbolizer/base/units.h"

struct cpu_watch;

/* Without the right to open an event on a CPU, it goes by the list alone. */
struct cpu_watch *cpu_watch_new(void);
void cpu_watch_free(struct cpu_watch *watch);

/* Fills `online`, and `steady` with a range for each of them that was online at the last call and
 * has not been seen to leave since. One that has left and come back is seen by the second call
 * after. */
void cpu_watch_look(struct cpu_watch *watch, id_ranges *online, id_ranges *steady);
