/* What the events share that get a JVM's parks from BPF. */
#pragma once

#include "collector/pipeline/sample_path.h"

/* BPF sends a park only if it can find the thread's Thread.parkBlocker. */
bool parks_are_described(const struct sampler_jvm *jvm);

/* A park on anything but a lock is idle waiting, and BPF is told to send no more for that class.
 * Both are as java_process_find_class gives them. */
bool parks_ignore_if_idle(const struct sample_draft *draft, const char *class_name,
                          uint64_t class_bits);
