/* Samples the time that threads wait to enter a monitor. */
#pragma once

#include <jni.h>
#include <stdint.h>

void monitors_start(void);
/* How many threads are blocked, whose waits are in no sample yet. */
uint32_t monitors_count_open_waits(JNIEnv *jni);
