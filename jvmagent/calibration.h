/* Corrects JDK 11's heap sampler, which takes up to a third too many samples of middling objects,
 * and none in the rest of a TLAB that a large object did not fit into. Each thread's exact count of
 * allocated bytes shows how much really lies between its samples. */
#pragma once

#include <jni.h>

/* Does nothing on JDK 17 and later, whose sampler needs no correction. */
void calibration_start(void);
void calibration_stop(void);

/* To be called for every sample that the JVM takes. Given the chance that an ideal sampler would
 * have taken it, returns the chance that this one has lately been giving it. */
double calibration_true_chance(JNIEnv *jni, jlong size, double ideal_chance);
