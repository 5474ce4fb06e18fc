/* OpenTelemetry's thread context (OTEP 4947) of one image, as tags. A thread-local variable leads
 * to each thread's record, and the process context (OTEP 4719) has the names of its attributes. */
#pragma once

#include "bpf/tags.h"
#include "collector/process/image.h"

struct otel_context;

struct otel_context *otel_context_new(struct image *image);
void otel_context_free(struct otel_context *context);

/* Looks at the files that were mapped since the last call, and sets `variable` once it is known.
 * Returns NULL, or once why the image's context cannot be read. */
const char *otel_context_seek(struct otel_context *context,
                              struct sampler_thread_variable *variable);
/* Appends a record's tags to a list, as symbolizer/hotspot/tags.h has them. False if some attribute
 * is left out for want of its name. The names are read again at most once for each `now_ns`. */
bool otel_context_decode(struct otel_context *context, const struct sampler_context *record,
                         uint64_t now_ns, struct buffer *list);
