#include "collector/export/push_credentials.h"

#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum { FILE_LIMIT_BYTES = 64 << 10 };

static const char *const names[PUSH_CREDENTIAL_COUNT] = {
    [PUSH_USER] = "ASPROF_PUSH_USER",
    [PUSH_PASSWORD] = "ASPROF_PUSH_PASSWORD",
    [PUSH_TOKEN] = "ASPROF_PUSH_TOKEN",
    [PUSH_TENANT] = "ASPROF_PUSH_TENANT",
};

static void set_value(char **slot, const char *value)
{
    free(*slot);
    *slot = value && *value ? memory_copy_text(value) : NULL;
}

static char *trim(char *text)
{
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, " \t");
}

static char *unquote(char *text)
{
    size_t length = strlen(text);
    if (length < 2 || !strchr("\"'", *text) || text[length - 1] != *text)
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

/* Other names are passed over, so that a service's environment file will do. */
static bool parse_line(char *line, struct push_credentials *credentials)
{
    char *name = trim(strsep(&line, "="));
    if (text_starts_with(name, "export "))
        name = trim(name + strlen("export "));
    for (size_t i = 0; line && i < PUSH_CREDENTIAL_COUNT; i++) {
        if (strcmp(name, names[i]) == 0) {
            set_value(&credentials->values[i], unquote(trim(line)));
            return true;
        }
    }
    return false;
}

static int read_file(const char *path, struct push_credentials *credentials, struct error *error)
{
    struct buffer text = {0};
    int result = file_read_at(AT_FDCWD, path, FILE_LIMIT_BYTES, &text);
    bool any = false;
    for (char *rest = (char *)buffer_text(&text); rest && !result;)
        any |= parse_line(strsep(&rest, "\n"), credentials);
    buffer_free(&text);
    if (result)
        return error_set(error, result, "cannot read the credentials in %s: %s", path,
                         strerror(-result));
    if (!any)
        return error_set(error, -EINVAL, "%s has no credentials; write lines such as %s=VALUE",
                         path, names[PUSH_TOKEN]);
    return 0;
}

static int check(char *const *values, struct error *error)
{
    for (size_t i = 0; i < PUSH_CREDENTIAL_COUNT; i++) {
        for (const char *at = values[i]; at && *at; at++) {
            if (iscntrl((unsigned char)*at))
                return error_set(error, -EINVAL,
                                 "%s holds a line break or another control character; remove it",
                                 names[i]);
        }
    }
    if (!values[PUSH_USER] != !values[PUSH_PASSWORD])
        return error_set(error, -EINVAL, "%s and %s go together; set both or neither",
                         names[PUSH_USER], names[PUSH_PASSWORD]);
    if (values[PUSH_USER] && values[PUSH_TOKEN])
        return error_set(error, -EINVAL, "%s and %s are both set; keep one", names[PUSH_USER],
                         names[PUSH_TOKEN]);
    return 0;
}

int push_credentials_read(const char *path, struct push_credentials *credentials,
                          struct error *error)
{
    *credentials = (struct push_credentials){0};
    for (size_t i = 0; i < PUSH_CREDENTIAL_COUNT; i++)
        set_value(&credentials->values[i], getenv(names[i]));
    int result = path ? read_file(path, credentials, error) : 0;
    return result ? result : check(credentials->values, error);
}

void push_credentials_free(struct push_credentials *credentials)
{
    for (size_t i = 0; i < PUSH_CREDENTIAL_COUNT; i++)
        set_value(&credentials->values[i], NULL);
}

void push_credentials_unset_secrets(void)
{
    for (size_t i = 0; i < PUSH_CREDENTIAL_COUNT; i++) {
        if (i != PUSH_TENANT)
            unsetenv(names[i]);
    }
}
