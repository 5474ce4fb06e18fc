#include "jvmagent/calibration.h"

#include "jvmagent/session.h"
#include "jvmagent/vm.h"

#include <pthread.h>

/* How many of the latest samples the correction rests on. */
enum { MEMORY_SAMPLES = 256 };

static bool is_on;
/* A thread's count at its last sample. */
static pthread_key_t last_count_key;

/* The bytes between samples: as counted, and as an ideal sampler's samples would imply. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static double counted_bytes;
static double implied_bytes;

void calibration_start(void)
{
    is_on = jdk_version < 17 && pthread_key_create(&last_count_key, NULL) == 0;
    counted_bytes = implied_bytes = 0;
}

void calibration_stop(void)
{
    if (is_on)
        pthread_key_delete(last_count_key);
    is_on = false;
}

double calibration_true_chance(JNIEnv *jni, jlong size, double ideal_chance)
{
    intptr_t count = is_on ? (intptr_t)vm_allocated_bytes(jni) : 0;
    if (!count)
        return ideal_chance;
    intptr_t last_count = (intptr_t)pthread_getspecific(last_count_key);
    pthread_setspecific(last_count_key, (void *)count);

    double implied = (double)size / ideal_chance - (double)size;
    double counted = last_count ? (double)(count - last_count - size) : implied;
    pthread_mutex_lock(&lock);
    counted_bytes += counted - counted_bytes / MEMORY_SAMPLES;
    implied_bytes += implied - implied_bytes / MEMORY_SAMPLES;
    double factor = counted_bytes > 0 && implied_bytes > 0 ? counted_bytes / implied_bytes : 1;
    pthread_mutex_unlock(&lock);
    return (double)size / ((double)size + factor * implied);
}
