/* A kernel stack that was taken in a call from another CPU begins with that interrupt's frames,
 * which are not the thread's doing. */
#pragma once

#include "collector/kernel/kernel_names.h"
#include "collector/kernel/observation.h"

/* Leaves the frames that were interrupted: none in user mode, or if the kernel hides its names. */
void interrupt_frames_drop(struct kernel_names *names, struct observed_sample *sample);
