/* HTTP POST through libcurl, which is loaded only here, so that nothing else needs it installed. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/base/error.h"

#include <stdbool.h>

struct http_settings {
    /* For basic authentication, or NULL. */
    const char *user;
    const char *password;
    /* Whole lines, such as `X-Scope-OrgID: shop`, up to a NULL. */
    const char *const *headers;
    /* Asked at least once a second during a request. */
    bool (*should_abort)(void *context);
    void *context;
};

struct http_answer {
    /* 0 if there was no answer. */
    long status;
    /* What the server asked for, or 0. */
    uint64_t retry_after_seconds;
    /* The start of the answer's first line, or why there was none. */
    char text[256];
};

/* For one thread at a time. It keeps its connection open, and follows no redirect. */
struct http_client;

/* The settings are copied. */
int http_client_new(const struct http_settings *settings, struct http_client **out,
                    struct error *error);
void http_client_free(struct http_client *client);

void http_client_post(struct http_client *client, const char *url, const struct buffer *body,
                      struct http_answer *answer);
