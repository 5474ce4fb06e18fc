#include "collector/export/push_target.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

/* Pyroscope's defaults. It allows 30 labels, of which it and we add up to 10. */
enum { LABEL_LIMIT = 20, VALUE_LIMIT_BYTES = 2048 };

static const struct {
    const char *path;
    unsigned usual_port;
} forms[] = {[PUSH_PYROSCOPE] = {"/ingest", 4040}, [PUSH_OTLP] = {"/v1development/profiles", 4318}};

static int set_endpoint(struct push_target *target, const char *url, struct error *error)
{
    if (strchr(url, '@'))
        return error_set(error, -EINVAL,
                         "the URL of --push holds credentials, which every user of the host can "
                         "see; set ASPROF_PUSH_USER and ASPROF_PUSH_PASSWORD instead");
    bool has_scheme = text_starts_with(url, "http://") || text_starts_with(url, "https://");
    const char *host = has_scheme ? strchr(url, '/') + 2 : "";
    if (strchr("/:", *host) || strpbrk(url, "?# \t\r\n"))
        return error_set(error, -EINVAL,
                         "--push '%s' is not a server's URL; write it as http://HOST:%u, without "
                         "a query",
                         url, forms[target->format].usual_port);
    int length = (int)strlen(url);
    while (url[length - 1] == '/')
        length--;
    const char *path = forms[target->format].path;
    int path_length = (int)strlen(path);
    if (url + length - host > path_length && text_starts_with(url + length - path_length, path))
        length -= path_length;
    target->endpoint = memory_format("%.*s%s", length, url, path);
    return 0;
}

const char *push_target_label(const struct push_target *target, const char *name, size_t length)
{
    for (size_t i = 0; i < target->labels.count; i++) {
        const char *label = target->labels.items[i];
        if (strncmp(label, name, length) == 0 && label[length] == '=')
            return label + length + 1;
    }
    return NULL;
}

static int add_label(struct push_target *target, const char *label, struct error *error)
{
    size_t length = 0;
    while (isalnum((unsigned char)label[length]) || label[length] == '_' ||
           (label[length] == '.' && target->format == PUSH_OTLP))
        length++;
    if (!length || length > PUSH_NAME_LIMIT_BYTES || label[length] != '=' ||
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
    if (push_target_label(target, label, length))
        return error_set(error, -EINVAL, "--label %.*s is given twice; keep one", (int)length,
                         label);
    if (target->labels.count == LABEL_LIMIT)
        return error_set(error, -EINVAL, "the server takes at most %d of --label; drop some",
                         LABEL_LIMIT);
    vector_push(&target->labels, memory_copy_text(label));
    return 0;
}

int push_target_init(struct push_target *target, enum push_format format, const char *url,
                     const char *const *labels, size_t label_count, struct error *error)
{
    *target = (struct push_target){.format = format};
    int result = set_endpoint(target, url, error);
    for (size_t i = 0; i < label_count && !result; i++)
        result = add_label(target, labels[i], error);
    return result;
}

void push_target_free(struct push_target *target)
{
    free(target->endpoint);
    for (size_t i = 0; i < target->labels.count; i++)
        free(target->labels.items[i]);
    vector_free(&target->labels);
}
