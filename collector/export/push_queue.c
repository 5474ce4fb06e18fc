#include "collector/export/push_queue.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/units.h"

#include <string.h>
#include <sys/param.h>

enum {
    FIRST_PAUSE_MS = 500,
    LONGEST_PAUSE_MS = 60000,
    LONGEST_RETRY_AFTER_SECONDS = 300,
    /* The server's defaults for validation.reject-older-than and
     * distributor.ingestion-rate-limit-mb. */
    OLDEST_SECONDS = 3600,
    UNPACKED_BYTES_PER_SECOND = 4 << 20,
};

#define TELL(queue, ...)                   \
    do {                                   \
        struct error line_;                \
        error_format(&line_, __VA_ARGS__); \
        (queue)->notify(line_.message);    \
    } while (0)

static void remove_request(struct push_queue *queue, struct push_request *request)
{
    push_request_free(request);
    size_t later = --queue->requests.count - (size_t)(request - queue->requests.items);
    memmove(request, request + 1, later * sizeof(*request));
}

void push_queue_free(struct push_queue *queue)
{
    for (size_t i = 0; i < queue->requests.count; i++)
        push_request_free(&queue->requests.items[i]);
    vector_free(&queue->requests);
}

static size_t request_bytes(const struct push_request *request)
{
    return request->body.count + strlen(request->url);
}

void push_queue_trim(struct push_queue *queue)
{
    const push_requests *requests = &queue->requests;
    size_t bytes = 0;
    for (size_t i = 0; i < requests->count; i++)
        bytes += request_bytes(&requests->items[i]);
    uint64_t oldest_ns = clock_unix_ns() - OLDEST_SECONDS * NS_PER_SECOND;
    while (requests->count &&
           (bytes > queue->limit_bytes || requests->items->start_ns < oldest_ns)) {
        if (!queue->told_of_drops)
            TELL(queue, "dropping the oldest profiles for %s, since %s; the files still hold them",
                 queue->endpoint,
                 bytes > queue->limit_bytes ? "the queue is full" : "they are an hour old");
        queue->told_of_drops = true;
        bytes -= request_bytes(requests->items);
        remove_request(queue, requests->items);
    }
}

/* Pyroscope answers 422 for any failure behind its /ingest handler, and before 2.2 for its rate
 * limit too. Only the text tells a fault of the request: a Connect error code, or the parser's. */
static bool may_pass(const struct http_answer *answer)
{
    if (answer->status == 422)
        return !strstr(answer->text, "invalid_argument: ") &&
               !strstr(answer->text, "unauthenticated: ") &&
               !strstr(answer->text, "parsing IngestInput");
    return !answer->status || answer->status == 408 || answer->status == 429 ||
           answer->status >= 500;
}

static const char *remedy_for(long status)
{
    if (status == 401 || status == 403)
        return "check ASPROF_PUSH_USER, _PASSWORD, _TOKEN and _TENANT";
    if (status == 404 || status == 405 || status / 100 == 3)
        return "check the URL";
    return "check the server's limits and log";
}

static void tell_outcome(struct push_queue *queue, const struct http_answer *answer,
                         bool will_retry)
{
    long status = answer->status;
    bool is_trouble = status / 100 != 2;
    if (is_trouble == queue->told_of_trouble &&
        (!is_trouble || (status == queue->told_status && will_retry == queue->told_of_retry)))
        return;
    queue->told_of_trouble = is_trouble;
    queue->told_status = status;
    queue->told_of_retry = will_retry;
    if (!is_trouble)
        TELL(queue, "pushing to %s works again", queue->endpoint);
    else if (!status)
        TELL(queue, "cannot reach %s: %s; trying again", queue->endpoint, answer->text);
    else
        TELL(queue, "%s answered %ld (%s); %s", queue->endpoint, status, answer->text,
             will_retry ? "trying again" : remedy_for(status));
}

static void back_off(struct push_queue *queue, uint64_t asked_seconds)
{
    queue->pause_ms = queue->pause_ms ? MIN(2 * queue->pause_ms, LONGEST_PAUSE_MS) : FIRST_PAUSE_MS;
    /* From half to all of the pause, so that a fleet does not come back all at once. */
    uint64_t now_ns = clock_monotonic_ns();
    uint64_t half_ns = queue->pause_ms * NS_PER_MS / 2;
    uint64_t pause_ns = half_ns + hash_bytes(&now_ns, sizeof(now_ns)) % half_ns;
    uint64_t asked_ns = MIN(asked_seconds, LONGEST_RETRY_AFTER_SECONDS) * NS_PER_SECOND;
    queue->next_try_ns = now_ns + MAX(asked_ns, pause_ns);
    queue->may_hurry = !asked_seconds;
}

/* The server's rate limiter is a token bucket that holds any one request. Waits until it has made
 * up for this one. */
static void keep_to_rate(struct push_queue *queue, const struct push_request *request)
{
    queue->pause_ms = 0;
    queue->next_try_ns =
        clock_monotonic_ns() + request->charged_bytes * NS_PER_SECOND / UNPACKED_BYTES_PER_SECOND;
    queue->may_hurry = false;
}

/* The oldest of those that have failed least, so that one that always fails holds up no other. */
static struct push_request *choose_request(const push_requests *requests)
{
    struct push_request *chosen = requests->items;
    for (size_t i = 1; i < requests->count && chosen->failures; i++) {
        if (requests->items[i].failures < chosen->failures)
            chosen = &requests->items[i];
    }
    return chosen;
}

void push_queue_send(struct push_queue *queue, struct http_client *client)
{
    push_queue_trim(queue);
    if (!queue->requests.count)
        return;
    struct push_request *request = choose_request(&queue->requests);
    struct http_answer answer;
    http_client_post(client, request->url, &request->body, &answer);
    long status = answer.status;
    bool will_retry = may_pass(&answer);
    tell_outcome(queue, &answer, will_retry);
    if (will_retry) {
        /* The others are about the server as a whole. */
        request->failures += status == 422 || status == 429 || status == 500;
        back_off(queue, answer.retry_after_seconds);
        return;
    }
    *(status / 100 == 2 ? &queue->sent_samples : &queue->refused_samples) += request->samples;
    keep_to_rate(queue, request);
    remove_request(queue, request);
    queue->told_of_drops &= queue->requests.count > 0;
}

void push_queue_hurry(struct push_queue *queue)
{
    if (!queue->may_hurry || queue->has_hurried)
        return;
    queue->has_hurried = true;
    queue->pause_ms = queue->next_try_ns = 0;
}
