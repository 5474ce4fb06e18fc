#include "collector/fleet/push.h"

#include "collector/fleet/http_client.h"
#include "collector/fleet/push_credentials.h"
#include "collector/fleet/pyroscope_request.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/thread.h"
#include "symbolizer/base/units.h"
#include "symbolizer/input/input.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum {
    DEFAULT_QUEUE_BYTES = 32 << 20,
    /* Periods are converted between requests, so only a hanging server makes several wait. */
    PERIOD_LIMIT = 64,
    PERIOD_LIMIT_BYTES = 1 << 30,
    FIRST_PAUSE_MS = 500,
    LONGEST_PAUSE_MS = 60000,
    LONGEST_RETRY_AFTER_SECONDS = 300,
    /* The server's default for validation.reject-older-than. */
    OLDEST_SECONDS = 3600,
    /* In place of an HTTP status. */
    NO_TROUBLE = -1,
};

struct period {
    int fd;
    char *path;
};

struct push {
    struct pyroscope_target target;
    struct http_client *client;
    size_t queue_limit_bytes;
    void (*notify)(const char *message);
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    /* Under the lock. */
    VECTOR(struct period) periods;
    uint64_t turned_away_periods;
    /* Monotonic; 0 until the end is asked for. */
    uint64_t deadline_ns;

    /* The thread's own. */
    pyroscope_requests queue;
    struct push_counts counts;
    uint64_t pause_ms;
    uint64_t next_try_ns;
    /* The pause is our own, not one that the server asked for; the end cuts it short, once. */
    bool may_hurry;
    bool has_hurried;
    /* The user has been told of these, and not yet that they are over. */
    long told_status;
    bool told_of_drops;
};

#define TELL(push, ...)                    \
    do {                                   \
        struct error line_;                \
        error_format(&line_, __VA_ARGS__); \
        (push)->notify(line_.message);     \
    } while (0)

static struct pyroscope_request take_first(pyroscope_requests *queue)
{
    struct pyroscope_request first = queue->items[0];
    memmove(queue->items, queue->items + 1, --queue->count * sizeof(first));
    return first;
}

/* Counts the first request's samples in `*outcome`, and forgets it. */
static void settle_first(struct push *push, uint64_t *outcome)
{
    struct pyroscope_request first = take_first(&push->queue);
    *outcome += first.samples;
    pyroscope_request_free(&first);
}

static size_t request_bytes(const struct pyroscope_request *request)
{
    return request->body.count + strlen(request->url);
}

static void trim_queue(struct push *push)
{
    size_t bytes = 0;
    for (size_t i = 0; i < push->queue.count; i++)
        bytes += request_bytes(&push->queue.items[i]);
    uint64_t oldest_ns = clock_unix_ns() - OLDEST_SECONDS * NS_PER_SECOND;
    while (push->queue.count &&
           (bytes > push->queue_limit_bytes || push->queue.items[0].end_ns < oldest_ns)) {
        if (!push->told_of_drops)
            TELL(push, "dropping the oldest profiles for %s, since %s; the files still hold them",
                 push->target.endpoint,
                 bytes > push->queue_limit_bytes ? "the queue is full" : "they are an hour old");
        push->told_of_drops = true;
        bytes -= request_bytes(&push->queue.items[0]);
        settle_first(push, &push->counts.dropped_samples);
    }
}

static void close_period(struct period period)
{
    close(period.fd);
    free(period.path);
}

static void convert(struct push *push, struct period period)
{
    struct error error;
    struct buffer file = {0};
    struct profile *profile = profile_new();
    int result = file_read_all(period.fd, PERIOD_LIMIT_BYTES, &file);
    if (result)
        error_format(&error, "%s", strerror(-result));
    else
        result = input_read_memory(period.path, file.items, file.count, profile, &error);
    buffer_free(&file);
    if (!result)
        result = pyroscope_requests_add(&push->target, profile, &push->queue, &error);
    profile_free(profile);
    if (result) {
        push->counts.dropped_periods++;
        TELL(push, "cannot push %s: %s", period.path, error.message);
    }
    close_period(period);
    trim_queue(push);
}

static const char *remedy_for(long status)
{
    if (status == 401 || status == 403)
        return "check ASPROF_PUSH_USER, _PASSWORD, _TOKEN and _TENANT";
    if (status == 404 || status == 405 || status / 100 == 3)
        return "check the URL";
    return "check the server's limits and log";
}

static void tell_outcome(struct push *push, const struct http_answer *answer, bool will_retry)
{
    const char *endpoint = push->target.endpoint;
    long status = answer->status / 100 == 2 ? NO_TROUBLE : answer->status;
    if (status == push->told_status)
        return;
    push->told_status = status;
    if (status == NO_TROUBLE)
        TELL(push, "pushing to %s works again", endpoint);
    else if (!status)
        TELL(push, "cannot reach %s: %s; trying again", endpoint, answer->text);
    else
        TELL(push, "%s answered %ld (%s); %s", endpoint, status, answer->text,
             will_retry ? "trying again" : remedy_for(status));
}

static void back_off(struct push *push, uint64_t asked_seconds)
{
    push->pause_ms = push->pause_ms ? 2 * push->pause_ms : FIRST_PAUSE_MS;
    if (push->pause_ms > LONGEST_PAUSE_MS)
        push->pause_ms = LONGEST_PAUSE_MS;
    if (asked_seconds > LONGEST_RETRY_AFTER_SECONDS)
        asked_seconds = LONGEST_RETRY_AFTER_SECONDS;
    /* From half to all of the pause, so that a fleet does not come back all at once. */
    uint64_t now_ns = clock_monotonic_ns();
    uint64_t half_ns = push->pause_ms * NS_PER_MS / 2;
    uint64_t pause_ns = half_ns + hash_bytes(&now_ns, sizeof(now_ns)) % half_ns;
    uint64_t asked_ns = asked_seconds * NS_PER_SECOND;
    push->next_try_ns = now_ns + (asked_ns > pause_ns ? asked_ns : pause_ns);
    push->may_hurry = !asked_seconds;
}

static void send_first(struct push *push)
{
    struct http_answer answer;
    http_client_post(push->client, push->queue.items[0].url, &push->queue.items[0].body, &answer);
    long status = answer.status;
    bool will_retry = !status || status == 408 || status == 429 || status >= 500;
    tell_outcome(push, &answer, will_retry);
    if (!will_retry) {
        push->pause_ms = 0;
        push->told_of_drops &= push->queue.count > 1;
        settle_first(push, status / 100 == 2 ? &push->counts.sent_samples
                                             : &push->counts.refused_samples);
        return;
    }
    back_off(push, answer.retry_after_seconds);
    /* These may be about the one request, which must not hold up the others. */
    if (status == 429 || status == 500) {
        struct pyroscope_request first = take_first(&push->queue);
        vector_push(&push->queue, first);
    }
    trim_queue(push);
}

static bool is_past_deadline(void *context)
{
    struct push *push = context;
    pthread_mutex_lock(&push->lock);
    bool is_past = push->deadline_ns && clock_monotonic_ns() >= push->deadline_ns;
    pthread_mutex_unlock(&push->lock);
    return is_past;
}

enum step { STEP_CONVERT, STEP_SEND, STEP_END };

/* Under the lock. */
static enum step await_step(struct push *push)
{
    for (;;) {
        uint64_t now_ns = clock_monotonic_ns();
        uint64_t deadline_ns = push->deadline_ns;
        if (deadline_ns && now_ns >= deadline_ns)
            return STEP_END;
        if (push->periods.count)
            return STEP_CONVERT;
        if (push->queue.count && now_ns >= push->next_try_ns)
            return STEP_SEND;
        /* A last chance for a server that came back during a long pause. */
        if (deadline_ns && push->queue.count && push->may_hurry && !push->has_hurried) {
            push->has_hurried = true;
            push->pause_ms = push->next_try_ns = 0;
        } else if (deadline_ns && (!push->queue.count || push->next_try_ns >= deadline_ns)) {
            return STEP_END;
        } else if (push->queue.count) {
            thread_wait_until(&push->changed, &push->lock, push->next_try_ns);
        } else {
            pthread_cond_wait(&push->changed, &push->lock);
        }
    }
}

static void *run(void *context)
{
    struct push *push = context;
    for (enum step step = STEP_SEND; step != STEP_END;) {
        struct period period = {0};
        pthread_mutex_lock(&push->lock);
        step = await_step(push);
        if (step == STEP_CONVERT) {
            period = push->periods.items[0];
            memmove(push->periods.items, push->periods.items + 1,
                    --push->periods.count * sizeof(period));
        }
        pthread_mutex_unlock(&push->lock);
        if (step == STEP_CONVERT)
            convert(push, period);
        else if (step == STEP_SEND)
            send_first(push);
    }
    return NULL;
}

static int make_client(struct push *push, const char *credentials_path, struct error *error)
{
    struct push_credentials credentials;
    int result = push_credentials_read(credentials_path, &credentials, error);
    char *const *values = credentials.values;
    char *headers[4] = {memory_copy_text("Content-Type: application/octet-stream")};
    size_t count = 1;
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

static void release(struct push *push)
{
    vector_free(&push->periods);
    vector_free(&push->queue);
    http_client_free(push->client);
    pyroscope_target_free(&push->target);
    pthread_cond_destroy(&push->changed);
    pthread_mutex_destroy(&push->lock);
    free(push);
}

int push_start(const struct push_options *options, struct push **out, struct error *error)
{
    struct push *push = memory_zeroed(1, sizeof(*push));
    push->queue_limit_bytes =
        options->queue_limit_bytes ? options->queue_limit_bytes : DEFAULT_QUEUE_BYTES;
    push->notify = options->notify;
    push->told_status = NO_TROUBLE;
    pthread_cond_init(&push->changed, NULL);
    pthread_mutex_init(&push->lock, NULL);

    int result = pyroscope_target_init(&push->target, options->url, options->labels,
                                       options->label_count, error);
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

int push_submit(struct push *push, const char *path, struct error *error)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    int result = fd < 0 ? error_set(error, -errno, "cannot push %s: %m", path) : 0;
    pthread_mutex_lock(&push->lock);
    if (!result && push->periods.count == PERIOD_LIMIT) {
        file_close(&fd);
        result = error_set(error, -ENOBUFS, "cannot push %s: %d periods wait; use a longer --loop",
                           path, PERIOD_LIMIT);
    }
    if (result)
        push->turned_away_periods++;
    else
        vector_push(&push->periods, (struct period){fd, memory_copy_text(path)});
    pthread_cond_signal(&push->changed);
    pthread_mutex_unlock(&push->lock);
    return result;
}

struct push_counts push_finish(struct push *push, uint64_t wait_ns)
{
    if (!push)
        return (struct push_counts){0};
    pthread_mutex_lock(&push->lock);
    push->deadline_ns = clock_monotonic_ns() + wait_ns;
    pthread_cond_signal(&push->changed);
    pthread_mutex_unlock(&push->lock);
    pthread_join(push->thread, NULL);

    while (push->queue.count)
        settle_first(push, &push->counts.dropped_samples);
    for (size_t i = 0; i < push->periods.count; i++)
        close_period(push->periods.items[i]);
    struct push_counts counts = push->counts;
    counts.dropped_periods += push->turned_away_periods + push->periods.count;
    release(push);
    return counts;
}
