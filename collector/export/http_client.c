#include "collector/export/http_client.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/version.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { CONNECT_SECONDS = 10, REQUEST_SECONDS = 30 };

static const char *const library_names[] = {"libcurl.so.4", "libcurl-gnutls.so.4"};

struct http_client {
    __typeof__(curl_easy_init) *easy_init;
    __typeof__(curl_easy_cleanup) *easy_cleanup;
    __typeof__(curl_easy_setopt) *set;
    __typeof__(curl_easy_getinfo) *get;
    __typeof__(curl_easy_perform) *perform;
    __typeof__(curl_easy_strerror) *explain;
    __typeof__(curl_slist_append) *list_append;
    __typeof__(curl_slist_free_all) *list_free;

    CURL *handle;
    struct curl_slist *headers;
    bool (*should_abort)(void *context);
    void *context;
    char failure[CURL_ERROR_SIZE];
};

/* The library stays loaded: its resolver threads may outlive a client. */
static bool load_library(struct http_client *client)
{
    void *library = NULL;
    for (size_t i = 0; i < ARRAY_COUNT(library_names) && !library; i++)
        library = dlopen(library_names[i], RTLD_NOW | RTLD_LOCAL);
    return library && (client->easy_init = dlsym(library, "curl_easy_init")) &&
           (client->easy_cleanup = dlsym(library, "curl_easy_cleanup")) &&
           (client->set = dlsym(library, "curl_easy_setopt")) &&
           (client->get = dlsym(library, "curl_easy_getinfo")) &&
           (client->perform = dlsym(library, "curl_easy_perform")) &&
           (client->explain = dlsym(library, "curl_easy_strerror")) &&
           (client->list_append = dlsym(library, "curl_slist_append")) &&
           (client->list_free = dlsym(library, "curl_slist_free_all"));
}

static size_t keep_start(const char *bytes, size_t item_size, size_t count, void *context)
{
    struct http_answer *answer = context;
    size_t room = sizeof(answer->text) - 1 - strlen(answer->text);
    strncat(answer->text, bytes, count < room ? count : room);
    return item_size * count;
}

static int check_abort(void *context, curl_off_t download_total, curl_off_t downloaded,
                       curl_off_t upload_total, curl_off_t uploaded)
{
    (void)download_total, (void)downloaded, (void)upload_total, (void)uploaded;
    struct http_client *client = context;
    return client->should_abort(client->context);
}

static void configure(struct http_client *client, const struct http_settings *settings)
{
    CURL *handle = client->handle;
    client->should_abort = settings->should_abort;
    client->context = settings->context;
    /* Without this, libcurl waits for a `100 Continue` before a large body. */
    client->headers = client->list_append(NULL, "Expect:");
    for (const char *const *header = settings->headers; *header; header++)
        client->headers = client->list_append(client->headers, *header);
    client->set(handle, CURLOPT_HTTPHEADER, client->headers);
    client->set(handle, CURLOPT_USERAGENT, "asprof-sys/" ASPROF_VERSION);
    client->set(handle, CURLOPT_NOSIGNAL, 1L);
    client->set(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    client->set(handle, CURLOPT_TIMEOUT, (long)REQUEST_SECONDS);
    client->set(handle, CURLOPT_ERRORBUFFER, client->failure);
    client->set(handle, CURLOPT_WRITEFUNCTION, keep_start);
    client->set(handle, CURLOPT_XFERINFOFUNCTION, check_abort);
    client->set(handle, CURLOPT_XFERINFODATA, client);
    client->set(handle, CURLOPT_NOPROGRESS, 0L);
    if (settings->user) {
        client->set(handle, CURLOPT_USERNAME, settings->user);
        client->set(handle, CURLOPT_PASSWORD, settings->password);
    }
    /* As the curl program takes it. */
    const char *authorities = getenv("CURL_CA_BUNDLE");
    if (authorities && *authorities)
        client->set(handle, CURLOPT_CAINFO, authorities);
}

int http_client_new(const struct http_settings *settings, struct http_client **out,
                    struct error *error)
{
    struct http_client *client = memory_zeroed(1, sizeof(*client));
    if (!load_library(client) || !(client->handle = client->easy_init())) {
        free(client);
        return error_set(error, -ELIBACC,
                         "--push needs libcurl.so.4, which does not load; install libcurl4");
    }
    configure(client, settings);
    *out = client;
    return 0;
}

void http_client_free(struct http_client *client)
{
    if (!client)
        return;
    client->easy_cleanup(client->handle);
    client->list_free(client->headers);
    free(client);
}

void http_client_post(struct http_client *client, const char *url, const struct buffer *body,
                      struct http_answer *answer)
{
    CURL *handle = client->handle;
    *answer = (struct http_answer){0};
    client->failure[0] = '\0';
    client->set(handle, CURLOPT_URL, url);
    client->set(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->count);
    client->set(handle, CURLOPT_POSTFIELDS, body->items);
    client->set(handle, CURLOPT_WRITEDATA, answer);
    CURLcode code = client->perform(handle);

    /* A status that arrived counts, even if the rest of the answer did not. */
    curl_off_t wait_seconds = 0;
    client->get(handle, CURLINFO_RESPONSE_CODE, &answer->status);
    client->get(handle, CURLINFO_RETRY_AFTER, &wait_seconds);
    answer->retry_after_seconds = wait_seconds > 0 ? (uint64_t)wait_seconds : 0;
    if (!answer->status)
        snprintf(answer->text, sizeof(answer->text), "%s",
                 *client->failure ? client->failure : client->explain(code));
    answer->text[strcspn(answer->text, "\r\n")] = '\0';
}
