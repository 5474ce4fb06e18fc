#include "collector/export/otlp_request.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/formats/otlp/otlp.h"
#include "symbolizer/report/protobuf_stream.h"
#include "symbolizer/report/report_source.h"

#include <errno.h>
#include <sys/param.h>

enum {
    /* Below gRPC's default limit for a message, which a collector may meet when it passes one on.
     */
    UNPACKED_LIMIT_BYTES = 4000000,
    /* One stack cannot be divided, however many threads and tags it has. */
    MOST_SHARES = 256,
};

struct conversion {
    const struct push_target *target;
    struct report report;
    uint64_t start_ns;
    push_requests *requests;
};

/* Empties `message`. */
static int compress_body(struct buffer *message, struct buffer *body, struct error *error)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    struct protobuf_stream stream;
    bool is_whole = out && protobuf_stream_open(&stream, out);
    if (is_whole) {
        stream.fields = *message;
        *message = (struct buffer){0};
        protobuf_stream_close(&stream);
    }
    if (out && fclose(out))
        is_whole = false;
    buffer_add(body, bytes, size);
    free(bytes);
    return is_whole ? 0 : error_set(error, -ENOMEM, "out of memory");
}

static int add_share(struct conversion *conversion, uint32_t share, uint32_t share_count,
                     struct error *error)
{
    const struct push_target *target = conversion->target;
    const struct otlp_options options = {(const char *const *)target->labels.items,
                                         target->labels.count, share_count, share};
    struct buffer message = {0};
    double samples = 0;
    int result = otlp_encode(&conversion->report, &options, &message, &samples, error);
    if (!result && message.count > UNPACKED_LIMIT_BYTES && share_count < MOST_SHARES) {
        buffer_free(&message);
        return add_share(conversion, share, 2 * share_count, error)
                   ?: add_share(conversion, share + share_count, 2 * share_count, error);
    }
    if (!result && samples > 0) {
        struct push_request request = {
            .url = memory_copy_text(target->endpoint),
            .samples = samples < 0x1p63 ? (uint64_t)(samples + 0.5) : INT64_MAX,
            .start_ns = conversion->start_ns,
            .charged_bytes = message.count,
        };
        result = compress_body(&message, &request.body, error);
        if (result)
            push_request_free(&request);
        else
            vector_push(conversion->requests, request);
    }
    buffer_free(&message);
    return result;
}

int otlp_requests_add(const struct push_target *target, const struct profile *profile,
                      uint64_t period_ns, push_requests *requests, struct error *error)
{
    if (!sample_log_count(profile->samples))
        return 0;
    const struct report_options options = {0};
    uint64_t end_ns = profile->end_ns ?: clock_unix_ns();
    struct conversion conversion = {target,
                                    {.options = &options, .names = string_table_new()},
                                    MAX(profile->start_ns ?: end_ns, end_ns - period_ns),
                                    requests};
    struct report_source *source = &conversion.report.source;
    int result = report_source_select(source, profile, &options, NULL, "a period", error);
    if (!result) {
        source->selection->start_ns = conversion.start_ns;
        source->selection->end_ns = end_ns;
        source->naming = naming_new(profile, &options.naming, conversion.report.names);
        result = add_share(&conversion, 0, 1, error);
    }
    naming_free(source->naming);
    selection_free(source->selection);
    string_table_free(conversion.report.names);
    return result;
}
