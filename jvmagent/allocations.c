#include "jvmagent/allocations.h"

#include "jvmagent/calibration.h"
#include "jvmagent/event.h"
#include "jvmagent/live.h"
#include "jvmagent/ring.h"
#include "jvmagent/session.h"
#include "jvmagent/vm.h"

enum {
    DEFAULT_INTERVAL = 512 * 1024,
    FINE_INTERVAL = 64 * 1024,
};

static atomic_bool sampling;
static uint64_t vm_interval_bytes;

/* Samples lie at exponentially distributed distances in the stream of allocated bytes, so this is
 * 1 - exp(-size / interval). Without libm: a short series for a small x, doubled back up. */
static double chance_of_sample(jlong size, uint64_t interval_bytes)
{
    double x = (double)size / (double)interval_bytes;
    int halvings = 0;
    for (; x > 1.0 / 1024; halvings++)
        x /= 2;
    double chance = x * (1 - x / 2 * (1 - x / 3));
    while (halvings-- > 0)
        chance *= 2 - chance;
    return chance;
}

static void sample(JNIEnv *jni, jthread thread, jobject object, jclass class, jlong size)
{
    double chance = chance_of_sample(size, session_settings.alloc_interval_bytes);
    double vm_chance =
        calibration_true_chance(jni, size, chance_of_sample(size, vm_interval_bytes));
    uint32_t thinning = ring_thinning();
    chance = (chance < vm_chance ? chance : vm_chance) / thinning;
    if (!session_happens(chance / vm_chance) || !event_is_wanted(jni, thread))
        return;
    bool is_live = session_settings.features & AGENT_LIVE_ONLY;
    struct agent_event_record record = {.observed = (uint64_t)size,
                                        .weight = (uint64_t)((double)size / chance),
                                        .skipped = thinning - 1,
                                        .live_ticket = is_live ? live_watch(jni, object) : 0};
    if (!is_live || record.live_ticket)
        event_publish(jni, AGENT_LOSS_ALLOCATION, thread, class, record);
}

static void JNICALL on_allocation(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject object,
                                  jclass class, jlong size)
{
    (void)env;
    if (!session_enter())
        return;
    sample(jni, thread, object, class, size);
    session_leave();
}

/* Before 25, the JVM miscounts around objects that are too large for a TLAB (JDK-8356372), which
 * put sites a quarter off at the default interval. At a fine one such objects are nearly all
 * sampled anyway, and the agent thins the samples out before it takes any stack. */
static uint64_t choose_vm_interval(void)
{
    uint64_t most = jdk_version < 25 ? FINE_INTERVAL : INT32_MAX;
    uint64_t wanted = session_settings.alloc_interval_bytes;
    return wanted < most ? wanted : most;
}

void allocations_start(void)
{
    const jvmtiCapabilities wanted = {.can_generate_sampled_object_alloc_events = 1};
    if ((*jvmti)->AddCapabilities(jvmti, &wanted)) {
        /* Only one agent at a time can have it. */
        session_report(jdk_version >= 11 ? AGENT_PROBLEM_HEAP_SAMPLING_TAKEN
                                         : AGENT_PROBLEM_NO_HEAP_SAMPLING);
        return;
    }
    if (session_settings.features & AGENT_LIVE_ONLY && !live_start())
        return;
    calibration_start();
    vm_interval_bytes = choose_vm_interval();
    sampling = !(*jvmti)->SetHeapSamplingInterval(jvmti, (jint)vm_interval_bytes) &&
               session_listen(JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, on_allocation);
    if (!sampling)
        session_report(AGENT_PROBLEM_NO_HEAP_SAMPLING);
}

void allocations_include_caller(JavaVM *vm)
{
    JNIEnv *jni;
    if (!session_enter())
        return;
    if (sampling && jdk_version >= 11 && jdk_version < 25 &&
        (*vm)->GetEnv(vm, (void **)&jni, JNI_VERSION_1_6) == JNI_OK)
        vm_set_sample_point(jni);
    session_leave();
}

void allocations_stop(JNIEnv *jni)
{
    if (sampling)
        (*jvmti)->SetHeapSamplingInterval(jvmti, DEFAULT_INTERVAL);
    sampling = false;
    calibration_stop();
    live_stop(jni);
}
