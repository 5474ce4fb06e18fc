#include "collector/kernel/repeater.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/thread.h"

#include <stdlib.h>

struct repeater {
    repeater_step step;
    void *context;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t stop_wanted;
    bool stopping;
};

static void *run(void *argument)
{
    struct repeater *repeater = argument;
    pthread_mutex_lock(&repeater->lock);
    while (!repeater->stopping) {
        uint64_t pause_ns = repeater->step(repeater->context);
        uint64_t due_ns = clock_monotonic_ns() + pause_ns;
        while (!repeater->stopping &&
               thread_wait_until(&repeater->stop_wanted, &repeater->lock, due_ns)) {
        }
    }
    pthread_mutex_unlock(&repeater->lock);
    return NULL;
}

int repeater_start(const char *name, repeater_step step, void *context, struct repeater **out,
                   struct error *error)
{
    struct repeater *repeater = memory_zeroed(1, sizeof(*repeater));
    *repeater = (struct repeater){.step = step,
                                  .context = context,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .stop_wanted = PTHREAD_COND_INITIALIZER};
    int result = thread_start(&repeater->thread, name, run, repeater, error);
    if (result) {
        free(repeater);
        return result;
    }
    *out = repeater;
    return 0;
}

void repeater_free(struct repeater *repeater)
{
    if (!repeater)
        return;
    pthread_mutex_lock(&repeater->lock);
    repeater->stopping = true;
    pthread_cond_signal(&repeater->stop_wanted);
    pthread_mutex_unlock(&repeater->lock);
    pthread_join(repeater->thread, NULL);
    free(repeater);
}

void repeater_hold(struct repeater *repeater)
{
    if (repeater)
        pthread_mutex_lock(&repeater->lock);
}

void repeater_release(struct repeater *repeater)
{
    if (repeater)
        pthread_mutex_unlock(&repeater->lock);
}
