/* A request that is ready to be sent, in either form. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/base/vector.h"

struct push_request {
    char *url;
    struct buffer body;
    uint64_t samples;
    /* Unix time. The server refuses what is too old. */
    uint64_t start_ns;
    /* At least what the server's rate limit counts: the unpacked body and the labels. */
    uint64_t charged_bytes;
    unsigned failures;
};
typedef VECTOR(struct push_request) push_requests;

static inline void push_request_free(struct push_request *request)
{
    free(request->url);
    buffer_free(&request->body);
}
