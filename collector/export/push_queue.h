/* The requests that wait for the server: which goes next and when, and what an answer
 * means. For one thread at a time. */
#pragma once

#include "collector/export/http_client.h"
#include "collector/export/push_request.h"

struct push_queue {
    /* For messages. */
    const char *endpoint;
    void (*notify)(const char *message);
    size_t limit_bytes;

    /* Oldest first. */
    push_requests requests;
    uint64_t sent_samples;
    uint64_t refused_samples;
    /* Monotonic. */
    uint64_t next_try_ns;

    /* Private. */
    uint64_t pause_ms;
    /* The pause is a back-off, which the server has not asked for. */
    bool may_hurry;
    bool has_hurried;
    /* The user has been told of these, and not yet that they are over. */
    bool told_of_trouble;
    long told_status;
    bool told_of_retry;
    bool told_of_drops;
};

void push_queue_free(struct push_queue *queue);

/* Drops the oldest requests while there are too many, or the server would find them too old. */
void push_queue_trim(struct push_queue *queue);
/* Sends one request if any is left, and sets `next_try_ns`. */
void push_queue_send(struct push_queue *queue, struct http_client *client);
/* Cuts a back-off short, once: a last chance for a server that came back during a long pause. */
void push_queue_hurry(struct push_queue *queue);
