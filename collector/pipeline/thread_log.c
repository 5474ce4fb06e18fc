#include "collector/pipeline/thread_log.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/search.h"
#include "symbolizer/base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A line may be written so long after its time. */
#define WRITING_LAG_NS (10 * NS_PER_MS)

enum { MOST_CHANGES = 1 << 19, READ_BYTES = 16 << 10, LONGEST_LINE_BYTES = 64 };

struct history {
    /* Before the first change. */
    bool was_wanted;
    /* At each, that turns into its opposite. */
    VECTOR(uint64_t) changes_ns;
};

struct thread_log {
    pthread_mutex_t lock;
    int fd;
    off_t offset;
    uint64_t read_ns;
    uint64_t first_ns;
    struct hash_map histories;
    size_t change_count;
    /* Of the change that is halfway to MOST_CHANGES. */
    uint64_t middle_ns;
};

int thread_log_open(const char *path, struct thread_log **out, struct error *error)
{
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_set(error, -errno, "cannot read %s: %m", path);
    if (fstat(fd, &status) || !S_ISREG(status.st_mode)) {
        close(fd);
        return error_set(error, -EINVAL, "%s is no regular file", path);
    }
    const struct thread_log log = {PTHREAD_MUTEX_INITIALIZER, fd, .first_ns = UINT64_MAX,
                                   .histories = HASH_MAP_OF(uint64_t, struct history)};
    *out = memory_copy(&log, sizeof(log));
    return 0;
}

void thread_log_free(struct thread_log *log)
{
    if (!log)
        return;
    struct history *history;
    for (size_t position = 0; (history = hash_map_next(&log->histories, &position, NULL));)
        vector_free(&history->changes_ns);
    hash_map_free(&log->histories);
    close(log->fd);
    free(log);
}

static size_t count_changes_until(const struct history *history, uint64_t time_ns)
{
    return search_first(i, history->changes_ns.count, history->changes_ns.items[i] > time_ns);
}

/* Samples from before that time have long been taken. */
static void forget_until(struct thread_log *log, uint64_t time_ns)
{
    struct hash_map all = log->histories;
    log->histories = HASH_MAP_OF(uint64_t, struct history);
    log->change_count = 0;
    const void *java_id;
    struct history *history;
    for (size_t position = 0; (history = hash_map_next(&all, &position, &java_id));) {
        size_t count = count_changes_until(history, time_ns);
        struct history kept = {.was_wanted = history->was_wanted ^ count % 2};
        for (; count < history->changes_ns.count; count++)
            vector_push(&kept.changes_ns, history->changes_ns.items[count]);
        vector_free(&history->changes_ns);
        log->change_count += kept.changes_ns.count;
        if (kept.was_wanted || kept.changes_ns.count)
            *(struct history *)hash_map_put(&log->histories, java_id, NULL) = kept;
    }
    hash_map_free(&all);
}

static void take_line(struct thread_log *log, const char *line)
{
    char *rest;
    uint64_t time_ns = strtoull(line, &rest, 10);
    if (rest[0] != ' ' || (rest[1] != '+' && rest[1] != '-'))
        return;
    uint64_t java_id = strtoull(rest + 2, NULL, 10);
    struct history *history = hash_map_put(&log->histories, &java_id, NULL);
    if ((history->was_wanted ^ history->changes_ns.count % 2) == (rest[1] == '+'))
        return;
    vector_push(&history->changes_ns, time_ns);
    log->first_ns = log->first_ns == UINT64_MAX ? time_ns : log->first_ns;
    if (++log->change_count == MOST_CHANGES / 2)
        log->middle_ns = time_ns;
    if (log->change_count >= MOST_CHANGES) {
        forget_until(log, log->middle_ns);
        log->middle_ns = time_ns;
    }
}

static void read_new_lines(struct thread_log *log)
{
    char text[READ_BYTES];
    log->read_ns = clock_monotonic_ns();
    for (ssize_t size; (size = pread(log->fd, text, sizeof(text), log->offset)) > 0;) {
        char *line = text;
        for (char *end; (end = memchr(line, '\n', (size_t)(text + size - line))); line = end + 1) {
            *end = '\0';
            take_line(log, line);
        }
        /* The rest is a line that is still being written, or else no line at all. */
        log->offset += text + size - line < LONGEST_LINE_BYTES ? line - text : size;
        if (size < (ssize_t)sizeof(text))
            return;
    }
}

bool thread_log_wants(struct thread_log *log, uint64_t java_id, uint64_t time_ns,
                      uint64_t *until_ns)
{
    pthread_mutex_lock(&log->lock);
    if (time_ns + WRITING_LAG_NS > log->read_ns)
        read_new_lines(log);
    const struct history *history = hash_map_find(&log->histories, &java_id);
    bool is_wanted = time_ns < log->first_ns;
    *until_ns = is_wanted ? log->first_ns : UINT64_MAX;
    if (!is_wanted && history) {
        size_t count = count_changes_until(history, time_ns);
        is_wanted = history->was_wanted ^ count % 2;
        if (count < history->changes_ns.count)
            *until_ns = history->changes_ns.items[count];
    }
    pthread_mutex_unlock(&log->lock);
    return is_wanted;
}
