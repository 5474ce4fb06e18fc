#include "collector/export/pyroscope_target.h"

#include "symbolizer/base/text.h"
#include "symbolizer/base/units.h"
#include "symbolizer/profile/pod_name.h"
#include "symbolizer/profile/process_host.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define SERVICE_LABEL "service_name"

/* What is neither a letter, a digit nor `allowed` becomes `_`. */
static void add_plain(struct buffer *out, const char *text, size_t length, const char *allowed)
{
    for (size_t i = 0; i < length && i < PUSH_NAME_LIMIT_BYTES; i++) {
        bool is_plain = isalnum((unsigned char)text[i]) || strchr(allowed, text[i]);
        buffer_add_u8(out, is_plain ? (uint8_t)text[i] : '_');
    }
}

static void add_own_label(const struct push_target *target, const char *name, const char *value,
                          size_t length, struct buffer *out)
{
    if (!length || push_target_label(target, name, strlen(name)))
        return;
    buffer_format(out, "%s=", name);
    add_plain(out, value, length, "-./:");
    buffer_add_u8(out, ',');
}

void pyroscope_target_add_series(const struct push_target *target, const struct profile *profile,
                                 uint32_t process, struct buffer *out)
{
    const struct profile_process *entry = &profile->processes.items[process];
    const char *name = entry->name ? profile_text(profile, entry->name) : "unknown";
    /* Kernel threads, such as `kworker/3:1`, would each make a series. */
    size_t length = entry->java_mode ? strlen(name) : 1 + strcspn(name + 1, "/");
    const char *service = push_target_label(target, SERVICE_LABEL, strlen(SERVICE_LABEL));
    add_plain(out, service ? service : name, service ? strlen(service) : length, "-.");
    buffer_add_u8(out, '{');

    const char *host = process_host(profile, entry);
    const char *container = profile_text(profile, entry->container);
    add_own_label(target, "host", host, strlen(host), out);
    add_own_label(target, "container", container, strlen(container), out);
    const struct pod_name pod = pod_name_split(profile_text(profile, entry->pod));
    add_own_label(target, "namespace", pod.namespace, strlen(pod.namespace), out);
    add_own_label(target, "pod", pod.pod, strlen(pod.pod), out);
    add_own_label(target, "container_name", pod.container, strlen(pod.container), out);
    add_own_label(target, "process", name, service ? length : 0, out);
    for (size_t i = 0; i < target->labels.count; i++) {
        if (!text_starts_with(target->labels.items[i], SERVICE_LABEL "="))
            buffer_format(out, "%s,", target->labels.items[i]);
    }
    out->count -= out->items[out->count - 1] == ',';
    buffer_add_u8(out, '}');
}

void pyroscope_add_sample_type(const char *event, struct buffer *out)
{
    add_plain(out, event, strlen(event), "_");
}

char *pyroscope_target_url(const struct push_target *target, const char *series, uint64_t start_ns,
                           uint64_t end_ns)
{
    struct buffer url = {0};
    buffer_format(&url, "%s?name=", target->endpoint);
    for (const unsigned char *at = (const unsigned char *)series; *at; at++)
        buffer_format(&url, isalnum(*at) || strchr("-._", *at) ? "%c" : "%%%02X", *at);
    buffer_format(&url, "&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=asprof-sys",
                  start_ns / NS_PER_SECOND, end_ns / NS_PER_SECOND + 1);
    return (char *)buffer_text(&url);
}
