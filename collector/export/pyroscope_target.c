#include "collector/export/pyroscope_target.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* The server's defaults. It allows 30 labels, of which it and we add up to 10. */
enum { LABEL_LIMIT = 20, NAME_LIMIT_BYTES = 1024, VALUE_LIMIT_BYTES = 2048 };

#define SERVICE_LABEL "service_name"

static int set_endpoint(struct pyroscope_target *target, const char *url, struct error *error)
{
    if (strchr(url, '@'))
        return error_set(error, -EINVAL,
                         "the URL of --push holds credentials, which every user of the host can "
                         "see; set ASPROF_PUSH_USER and ASPROF_PUSH_PASSWORD instead");
    bool has_scheme = text_starts_with(url, "http://") || text_starts_with(url, "https://");
    const char *host = has_scheme ? strchr(url, '/') + 2 : "";
    if (strchr("/:", *host) || strpbrk(url, "?# \t\r\n"))
        return error_set(error, -EINVAL,
                         "--push '%s' is not a server's URL; write it as http://HOST:4040, without "
                         "a query",
                         url);
    int length = (int)strlen(url);
    while (url[length - 1] == '/')
        length--;
    const char *last = memrchr(host, '/', (size_t)(url + length - host));
    if (last && url + length - last == strlen("/ingest") && text_starts_with(last, "/ingest"))
        length = (int)(last - url);
    target->endpoint = memory_format("%.*s/ingest", length, url);
    return 0;
}

/* The value that the user gave the label, or NULL. */
static const char *given_value(const struct pyroscope_target *target, const char *name,
                               size_t length)
{
    for (size_t i = 0; i < target->labels.count; i++) {
        const char *label = target->labels.items[i];
        if (strncmp(label, name, length) == 0 && label[length] == '=')
            return label + length + 1;
    }
    return NULL;
}

static int add_label(struct pyroscope_target *target, const char *label, struct error *error)
{
    size_t length = 0;
    while (isalnum((unsigned char)label[length]) || label[length] == '_')
        length++;
    if (!length || length > NAME_LIMIT_BYTES || label[length] != '=' ||
        isdigit((unsigned char)*label) || text_starts_with(label, "__"))
        return error_set(error, -EINVAL,
                         "--label '%s' is not NAME=VALUE; a name has letters, digits and _, and "
                         "starts with neither a digit nor __",
                         label);
    const char *value = label + length + 1;
    if (!*value || strlen(value) > VALUE_LIMIT_BYTES || strpbrk(value, ",{}"))
        return error_set(error, -EINVAL,
                         "--label '%s': the server takes a value of 1 to %d bytes without , { or }",
                         label, VALUE_LIMIT_BYTES);
    if (given_value(target, label, length))
        return error_set(error, -EINVAL, "--label %.*s is given twice; keep one", (int)length,
                         label);
    if (target->labels.count == LABEL_LIMIT)
        return error_set(error, -EINVAL, "the server takes at most %d of --label; drop some",
                         LABEL_LIMIT);
    vector_push(&target->labels, memory_copy_text(label));
    return 0;
}

int pyroscope_target_init(struct pyroscope_target *target, const char *url,
                          const char *const *labels, size_t label_count, struct error *error)
{
    *target = (struct pyroscope_target){0};
    int result = set_endpoint(target, url, error);
    for (size_t i = 0; i < label_count && !result; i++)
        result = add_label(target, labels[i], error);
    return result;
}

void pyroscope_target_free(struct pyroscope_target *target)
{
    free(target->endpoint);
    for (size_t i = 0; i < target->labels.count; i++)
        free(target->labels.items[i]);
    vector_free(&target->labels);
}

/* What is neither a letter, a digit nor `allowed` becomes `_`. */
static void add_plain(struct buffer *out, const char *text, size_t length, const char *allowed)
{
    for (size_t i = 0; i < length && i < NAME_LIMIT_BYTES; i++) {
        bool is_plain = isalnum((unsigned char)text[i]) || strchr(allowed, text[i]);
        buffer_add_u8(out, is_plain ? (uint8_t)text[i] : '_');
    }
}

static void add_own_label(const struct pyroscope_target *target, const char *name,
                          const char *value, size_t length, struct buffer *out)
{
    if (!length || given_value(target, name, strlen(name)))
        return;
    buffer_format(out, "%s=", name);
    add_plain(out, value, length, "-./:");
    buffer_add_u8(out, ',');
}

static const char *host_of(const struct profile *profile, const struct profile_process *process)
{
    for (size_t i = 0; !process->host && i < profile->properties.count; i++) {
        if (strcmp(profile_text(profile, profile->properties.items[i].name), "host") == 0)
            return profile_text(profile, profile->properties.items[i].value);
    }
    return profile_text(profile, process->host);
}

void pyroscope_target_add_series(const struct pyroscope_target *target,
                                 const struct profile *profile, uint32_t process,
                                 struct buffer *out)
{
    const struct profile_process *entry = &profile->processes.items[process];
    const char *name = entry->name ? profile_text(profile, entry->name) : "unknown";
    /* Kernel threads, such as `kworker/3:1`, would each make a series. */
    size_t length = entry->java_mode ? strlen(name) : 1 + strcspn(name + 1, "/");
    const char *service = given_value(target, SERVICE_LABEL, strlen(SERVICE_LABEL));
    add_plain(out, service ? service : name, service ? strlen(service) : length, "-.");
    buffer_add_u8(out, '{');

    const char *host = host_of(profile, entry);
    const char *container = profile_text(profile, entry->container);
    add_own_label(target, "host", host, strlen(host), out);
    add_own_label(target, "container", container, strlen(container), out);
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

char *pyroscope_target_url(const struct pyroscope_target *target, const char *series,
                           uint64_t start_ns, uint64_t end_ns)
{
    struct buffer url = {0};
    buffer_format(&url, "%s?name=", target->endpoint);
    for (const unsigned char *at = (const unsigned char *)series; *at; at++)
        buffer_format(&url, isalnum(*at) || strchr("-._", *at) ? "%c" : "%%%02X", *at);
    buffer_format(&url, "&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=asprof-sys",
                  start_ns / NS_PER_SECOND, end_ns / NS_PER_SECOND + 1);
    return (char *)buffer_text(&url);
}
