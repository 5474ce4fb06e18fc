#include "jvmagent/calibration.h"

#include "jvmagent/session.h"
#include "jvmagent/vm.h"

#include <pthread.h>

/* How many of the latest samples the correction rests on. */
enum { MEMORY_SAMPLES = 256 };

static bool is_on;
static struct vm_allocation_counter counter;
/* A thread's count at its last sample. */
static pthread_key_t last_count_key;

/* The bytes between samples: as counted, and as an ideal sampler's samples would imply. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static double counted_bytes;
static double implied_bytes;

void calibration_start(JNIEnv *jni)
{
    is_on = session_feature_version() < 17 && vm_find_allocation_counter(jni, &counter) &&
            pthread_key_create(&last_count_key, NULL) == 0;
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
    if (!is_on)
        return ideal_chance;
    intptr_t count = (intptr_t)vm_allocated_bytes(jni, &counter);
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
