/* Who pushes: read from the environment or a file, never from the command line, where every user of
 * the host could see it. */
#pragma once

#include "symbolizer/base/error.h"

enum push_credential { PUSH_USER, PUSH_PASSWORD, PUSH_TOKEN, PUSH_TENANT, PUSH_CREDENTIAL_COUNT };

struct push_credentials {
    /* NULL if not given. */
    char *values[PUSH_CREDENTIAL_COUNT];
};

/* Reads ASPROF_PUSH_USER and the others from the environment, then from the `NAME=value` lines of
 * `path`, unless that is NULL. No message quotes a value. Free the credentials either way. */
int push_credentials_read(const char *path, struct push_credentials *credentials,
                          struct error *error);
void push_credentials_free(struct push_credentials *credentials);

/* Takes all but the tenant out of the environment, before another program is run. */
void push_credentials_unset_secrets(void);
