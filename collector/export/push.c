#include "collector/export/push.h"

#include "collector/export/otlp_request.h"
#include "collector/export/push_credentials.h"
#include "collector/export/push_queue.h"
#include "collector/export/pyroscope_request.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/thread.h"
#include "symbolizer/base/units.h"
#include "symbolizer/formats/input.h"

#include <string.h>
#include <sys/param.h>

/* libcurl may take a second to notice that a request is to end. */
#define ABORT_NS (2 * NS_PER_SECOND)

/* Periods are converted between requests, so only a hanging server makes several wait. */
enum { PERIOD_LIMIT = 64, LEAST_PERIOD_LIMIT_BYTES = 1 << 20 };

struct push {
    struct push_target target;
    struct http_client *client;
    uint64_t period_ns;
    size_t period_limit_bytes;
    void (*notify)(const char *message);
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    /* Under the lock. */
    VECTOR(struct buffer) periods;
    /* As if the end came now: what has not been sent or refused counts as dropped. */
    struct push_counts counts;
    /* Monotonic; 0 until the end is asked for. */
    uint64_t deadline_ns;
    bool has_ended;
    /* push_finish has returned, so the thread frees all this. */
    bool is_abandoned;

    /* The thread's own. */
    struct push_queue queue;
    uint64_t converted_samples;
};

static void release(struct push *push)
{
    for (size_t i = 0; i < push->periods.count; i++)
        buffer_free(&push->periods.items[i]);
    vector_free(&push->periods);
    push_queue_free(&push->queue);
    http_client_free(push->client);
    push_target_free(&push->target);
    pthread_cond_destroy(&push->changed);
    pthread_mutex_destroy(&push->lock);
    free(push);
}

/* Frees `period`. Returns false if not all of it could be queued. */
static bool convert(struct push *push, struct buffer *period)
{
    struct error error;
    push_requests *requests = &push->queue.requests;
    size_t known = requests->count;
    struct profile *profile = profile_new();
    int result = input_read_memory("a period", period->items, period->count, profile, &error);
    buffer_free(period);
    __auto_type add_requests =
        push->target.format == PUSH_OTLP ? otlp_requests_add : pyroscope_requests_add;
    if (!result)
        result = add_requests(&push->target, profile, push->period_ns, requests, &error);
    profile_free(profile);
    if (result) {
        error_format(&error, "cannot push: %s", error.message);
        push->notify(error.message);
    }
    for (; known < requests->count; known++)
        push->converted_samples += requests->items[known].samples;
    push_queue_trim(&push->queue);
    return !result;
}

static bool is_past_deadline(void *context)
{
    struct push *push = context;
    pthread_mutex_lock(&push->lock);
    bool is_past = push->deadline_ns && clock_monotonic_ns() >= push->deadline_ns;
    pthread_mutex_unlock(&push->lock);
    return is_past;
}

/* Under the lock. Waits for a period to convert or a request to send; returns false at the end. */
static bool await_work(struct push *push)
{
    struct push_queue *queue = &push->queue;
    for (;;) {
        uint64_t now_ns = clock_monotonic_ns();
        uint64_t deadline_ns = push->deadline_ns;
        if (deadline_ns && now_ns >= deadline_ns)
            return false;
        if (deadline_ns)
            push_queue_hurry(queue);
        if (push->periods.count || (queue->requests.count && now_ns >= queue->next_try_ns))
            return true;
        if (deadline_ns && (!queue->requests.count || queue->next_try_ns >= deadline_ns))
            return false;
        if (queue->requests.count)
            thread_wait_until(&push->changed, &push->lock, queue->next_try_ns);
        else
            pthread_cond_wait(&push->changed, &push->lock);
    }
}

/* Under the lock, which it lets go while it works. */
static void work(struct push *push)
{
    struct push_counts *counts = &push->counts;
    if (push->periods.count) {
        struct buffer period = push->periods.items[0];
        memmove(push->periods.items, push->periods.items + 1,
                --push->periods.count * sizeof(period));
        pthread_mutex_unlock(&push->lock);
        bool is_converted = convert(push, &period);
        pthread_mutex_lock(&push->lock);
        counts->dropped_periods -= is_converted;
    } else {
        pthread_mutex_unlock(&push->lock);
        push_queue_send(&push->queue, push->client);
        pthread_mutex_lock(&push->lock);
    }
    counts->sent_samples = push->queue.sent_samples;
    counts->refused_samples = push->queue.refused_samples;
    counts->dropped_samples =
        push->converted_samples - counts->sent_samples - counts->refused_samples;
}

static void *run(void *context)
{
    struct push *push = context;
    pthread_mutex_lock(&push->lock);
    while (await_work(push))
        work(push);
    push->has_ended = true;
    bool is_abandoned = push->is_abandoned;
    pthread_cond_broadcast(&push->changed);
    pthread_mutex_unlock(&push->lock);
    if (is_abandoned)
        release(push);
    return NULL;
}

static int make_client(struct push *push, const char *credentials_path, struct error *error)
{
    struct push_credentials credentials;
    int result = push_credentials_read(credentials_path, &credentials, error);
    char *const *values = credentials.values;
    bool is_otlp = push->target.format == PUSH_OTLP;
    char *headers[5] = {
        memory_format("Content-Type: application/%s", is_otlp ? "x-protobuf" : "octet-stream")};
    size_t count = 1;
    if (is_otlp)
        headers[count++] = memory_copy_text("Content-Encoding: gzip");
    if (values[PUSH_TOKEN])
        headers[count++] = memory_format("Authorization: Bearer %s", values[PUSH_TOKEN]);
    if (values[PUSH_TENANT])
        headers[count++] = memory_format("X-Scope-OrgID: %s", values[PUSH_TENANT]);
    const struct http_settings settings = {values[PUSH_USER], values[PUSH_PASSWORD],
                                           (const char *const *)headers, is_past_deadline, push};
    if (!result)
        result = http_client_new(&settings, &push->client, error);
    while (count)
        free(headers[--count]);
    push_credentials_free(&credentials);
    return result;
}

int push_start(const struct push_options *options, struct push **out, struct error *error)
{
    struct push *push = memory_zeroed(1, sizeof(*push));
    push->period_ns = options->period_ns;
    push->notify = options->notify;
    pthread_cond_init(&push->changed, NULL);
    pthread_mutex_init(&push->lock, NULL);

    int result = push_target_init(&push->target, options->format, options->url, options->labels,
                                  options->label_count, error);
    push->queue = (struct push_queue){
        .endpoint = push->target.endpoint,
        .notify = options->notify,
        .limit_bytes = options->queue_limit_bytes ?: PUSH_USUAL_QUEUE_BYTES,
    };
    push->period_limit_bytes = MAX(push->queue.limit_bytes, LEAST_PERIOD_LIMIT_BYTES);
    if (!result)
        result = make_client(push, options->credentials_path, error);
    if (!result)
        result = thread_start(&push->thread, "asprof-push", run, push, error);
    if (result)
        release(push);
    else
        *out = push;
    return result;
}

void push_submit(struct push *push, struct buffer *bytes)
{
    pthread_mutex_lock(&push->lock);
    size_t waiting_bytes = 0;
    for (size_t i = 0; i < push->periods.count; i++)
        waiting_bytes += push->periods.items[i].count;
    bool has_room = push->periods.count < PERIOD_LIMIT && waiting_bytes < push->period_limit_bytes;
    if (has_room) {
        vector_push(&push->periods, *bytes);
        *bytes = (struct buffer){0};
    }
    push->counts.dropped_periods++;
    pthread_cond_broadcast(&push->changed);
    pthread_mutex_unlock(&push->lock);
    if (!has_room) {
        buffer_free(bytes);
        push->notify("cannot push a period, since too many wait; the files still hold it");
    }
}

struct push_counts push_finish(struct push *push, uint64_t wait_ns)
{
    if (!push)
        return (struct push_counts){0};
    pthread_t thread = push->thread;
    pthread_mutex_lock(&push->lock);
    push->deadline_ns = clock_monotonic_ns() + wait_ns;
    pthread_cond_broadcast(&push->changed);
    while (!push->has_ended &&
           thread_wait_until(&push->changed, &push->lock, push->deadline_ns + ABORT_NS)) {
    }
    struct push_counts counts = push->counts;
    bool has_ended = push->has_ended;
    push->is_abandoned = !has_ended;
    pthread_mutex_unlock(&push->lock);
    if (has_ended) {
        pthread_join(thread, NULL);
        release(push);
    } else {
        pthread_detach(thread);
    }
    return counts;
}
