#include "collector/debuginfod/debug_fetches.h"

#include "collector/debuginfod/fetcher.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* How long a worker waits for one file, which is enough for one in the cache. A JVM's samples
 * cannot wait much longer: it may replace their code, or exit. */
#define LONGEST_WAIT_NS (200 * NS_PER_MS)
/* The same for all files together. It grows back by a share of the time. */
#define PATIENCE_NS (600 * NS_PER_MS)
/* After the last sample, so that the next recording finds the files in the cache. */
#define LAST_WAIT_NS (3 * NS_PER_SECOND)
#define RETRY_PAUSE_NS (600 * NS_PER_SECOND)
/* A file stays open so long, for the other modules that have its build id. */
#define KEPT_OPEN_NS (60 * NS_PER_SECOND)
#define LONGEST_EXIT_NS NS_PER_SECOND

enum { PATIENCE_REGROWTH_DIVISOR = 20, POLL_US = 2000 };
enum { MOST_FETCHERS = 4, MOST_FILES = 16384, MOST_NOTES = 16 };

enum fetch_state { FETCH_NONE, FETCH_QUEUED, FETCH_RUNNING, FETCH_OPEN };

struct fetch {
    char build_id_text[2 * ELF_BUILD_ID_MAX + 1];
    char *path;
    enum fetch_state state;
    debug_news_ns news_ns;
    /* A worker has gone on without it. */
    bool is_missed;
    struct fetcher fetcher;
    int fd;
    uint64_t opened_ns;
};

struct debug_fetches {
    struct debug_source source;
    atomic_bool queues_have_room;

    pthread_mutex_t lock;
    /* From struct elf_build_id to `struct fetch *`. */
    struct hash_map by_id;
    /* Those in any state but FETCH_NONE, the oldest first. */
    VECTOR(struct fetch *) active;
    VECTOR(struct fetcher) ending;
    size_t running_count;
    bool is_finished;
    /* When all the patience will have grown back. */
    uint64_t rested_ns;
    VECTOR(char *) notes;
    size_t note_count;
};

static void add_note(struct debug_fetches *fetches, char *note)
{
    if (++fetches->note_count <= MOST_NOTES) {
        vector_push(&fetches->notes, note);
        return;
    }
    free(note);
    if (fetches->note_count == MOST_NOTES + 1)
        vector_push(&fetches->notes,
                    memory_copy_text("debuginfod: further debug files are missing or late"));
}

static void note_lack(struct debug_fetches *fetches, const char *path, const char *reason)
{
    add_note(fetches, memory_format("debuginfod: no debug file for %s: %s", path, reason));
}

static void end_fetcher(struct debug_fetches *fetches, struct fetch *fetch)
{
    if (fetch->state != FETCH_RUNNING)
        return;
    fetches->running_count--;
    if (!fetcher_end(&fetch->fetcher))
        vector_push(&fetches->ending, fetch->fetcher);
}

/* `result` is a descriptor or a negative errno. */
static void conclude(struct debug_fetches *fetches, struct fetch *fetch, int result)
{
    uint64_t now_ns = clock_monotonic_ns();
    end_fetcher(fetches, fetch);
    if (result >= 0 && !file_may_keep(result)) {
        close(result);
        result = -EMFILE;
    }
    fetch->state = result < 0 ? FETCH_NONE : FETCH_OPEN;
    fetch->fd = result < 0 ? -1 : result;
    fetch->opened_ns = now_ns;
    fetch->news_ns = result >= 0                               ? now_ns
                     : result == -ENOENT || result == -ELIBACC ? DEBUG_NEWS_NEVER
                                                               : now_ns + RETRY_PAUSE_NS;
    if (result < 0)
        note_lack(fetches, fetch->path, fetcher_explain(result));
    else if (fetch->is_missed)
        add_note(fetches, memory_format("debuginfod: the debug file for %s came late, so earlier "
                                        "samples lack its names; it is in the cache now",
                                        fetch->path));
}

static void advance(struct debug_fetches *fetches, struct fetch *fetch)
{
    int result = -EINPROGRESS;
    if (fetch->state == FETCH_RUNNING) {
        result = fetcher_result(&fetch->fetcher);
    } else if (fetch->state == FETCH_QUEUED && fetches->running_count < MOST_FETCHERS) {
        result = fetcher_start(fetch->build_id_text, &fetch->fetcher) ?: -EINPROGRESS;
        if (result == -EINPROGRESS) {
            fetch->state = FETCH_RUNNING;
            fetches->running_count++;
        }
    } else if (fetch->state == FETCH_OPEN &&
               clock_monotonic_ns() > fetch->opened_ns + KEPT_OPEN_NS) {
        file_close(&fetch->fd);
        fetch->state = FETCH_NONE;
    }
    if (result != -EINPROGRESS)
        conclude(fetches, fetch, result);
}

static void advance_all(struct debug_fetches *fetches)
{
    size_t kept = 0;
    for (size_t i = 0; i < fetches->active.count; i++) {
        struct fetch *fetch = fetches->active.items[i];
        advance(fetches, fetch);
        if (fetch->state != FETCH_NONE)
            fetches->active.items[kept++] = fetch;
    }
    fetches->active.count = kept;
    for (size_t i = fetches->ending.count; i-- > 0;) {
        if (fetcher_end(&fetches->ending.items[i]))
            fetches->ending.items[i] = fetches->ending.items[--fetches->ending.count];
    }
}

/* NULL if there are too many. */
static struct fetch *find_fetch(struct debug_fetches *fetches, const struct elf_build_id *id,
                                const char *path)
{
    struct fetch **known = hash_map_find(&fetches->by_id, id);
    if (known)
        return *known;
    if (fetches->by_id.count == MOST_FILES) {
        note_lack(fetches, path, "this recording has asked for too many");
        return NULL;
    }
    struct fetch *fetch = memory_zeroed(1, sizeof(*fetch));
    *fetch = (struct fetch){.path = memory_copy_text(path), .news_ns = 1, .fd = -1};
    for (size_t i = 0; i < id->size; i++)
        snprintf(fetch->build_id_text + 2 * i, 3, "%02x", id->bytes[i]);
    *(struct fetch **)hash_map_put(&fetches->by_id, id, NULL) = fetch;
    return fetch;
}

/* Lets go of the lock for a moment, and returns true, if waiting can be afforded. */
static bool wait_a_little(struct debug_fetches *fetches, uint64_t deadline_ns)
{
    uint64_t start_ns = clock_monotonic_ns();
    if (start_ns >= deadline_ns || !fetches->queues_have_room ||
        fetches->rested_ns >= start_ns + PATIENCE_NS * PATIENCE_REGROWTH_DIVISOR)
        return false;
    pthread_mutex_unlock(&fetches->lock);
    usleep(POLL_US);
    pthread_mutex_lock(&fetches->lock);
    fetches->rested_ns = MAX(fetches->rested_ns, start_ns) +
                         (clock_monotonic_ns() - start_ns) * PATIENCE_REGROWTH_DIVISOR;
    return true;
}

static int obtain(struct debug_fetches *fetches, struct fetch *fetch)
{
    if (fetch->state == FETCH_NONE && !fetches->is_finished && fetch->news_ns != DEBUG_NEWS_NEVER &&
        fetch->news_ns <= clock_monotonic_ns()) {
        /* A fetch that has just left its state may still be listed. */
        advance_all(fetches);
        fetch->state = FETCH_QUEUED;
        fetch->news_ns = DEBUG_NEWS_AWAITED;
        fetch->is_missed = false;
        vector_push(&fetches->active, fetch);
    }
    uint64_t deadline_ns = clock_monotonic_ns() + LONGEST_WAIT_NS;
    do
        advance_all(fetches);
    while (fetch->news_ns == DEBUG_NEWS_AWAITED && !fetch->is_missed &&
           wait_a_little(fetches, deadline_ns));
    fetch->is_missed |= fetch->news_ns == DEBUG_NEWS_AWAITED;
    return fetch->state == FETCH_OPEN ? fcntl(fetch->fd, F_DUPFD_CLOEXEC, 0) : -1;
}

static int find(void *context, const struct elf_build_id *id, const char *path,
                const debug_news_ns **news)
{
    struct debug_fetches *fetches = context;
    pthread_mutex_lock(&fetches->lock);
    struct fetch *fetch = find_fetch(fetches, id, path);
    int fd = fetch ? obtain(fetches, fetch) : -1;
    if (fetch && fd < 0)
        *news = &fetch->news_ns;
    pthread_mutex_unlock(&fetches->lock);
    return fd;
}

static void reject(void *context, const struct elf_build_id *id)
{
    struct debug_fetches *fetches = context;
    pthread_mutex_lock(&fetches->lock);
    struct fetch *fetch = find_fetch(fetches, id, "");
    if (fetch && fetch->state == FETCH_OPEN) {
        note_lack(fetches, fetch->path, "what the server sent has another build id, or no symbols");
        file_close(&fetch->fd);
        fetch->state = FETCH_NONE;
        fetch->news_ns = DEBUG_NEWS_NEVER;
    }
    pthread_mutex_unlock(&fetches->lock);
}

struct debug_fetches *debug_fetches_new(bool wants_lines)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !servers[strspn(servers, " ")])
        return NULL;
    struct debug_fetches *fetches = memory_zeroed(1, sizeof(*fetches));
    *fetches = (struct debug_fetches){.source = {fetches, wants_lines, find, reject},
                                      .queues_have_room = true,
                                      .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .by_id = HASH_MAP_OF(struct elf_build_id, struct fetch *)};
    return fetches;
}

const struct debug_source *debug_fetches_source(struct debug_fetches *fetches)
{
    return fetches ? &fetches->source : NULL;
}

void debug_fetches_step(struct debug_fetches *fetches, bool queues_have_room)
{
    if (!fetches)
        return;
    fetches->queues_have_room = queues_have_room;
    if (pthread_mutex_trylock(&fetches->lock))
        return;
    advance_all(fetches);
    pthread_mutex_unlock(&fetches->lock);
}

void debug_fetches_finish(struct debug_fetches *fetches)
{
    if (!fetches)
        return;
    pthread_mutex_lock(&fetches->lock);
    fetches->is_finished = true;
    advance_all(fetches);
    for (uint64_t deadline_ns = clock_monotonic_ns() + LAST_WAIT_NS;
         fetches->running_count && clock_monotonic_ns() < deadline_ns; usleep(POLL_US))
        advance_all(fetches);
    for (size_t i = 0; i < fetches->active.count; i++) {
        struct fetch *fetch = fetches->active.items[i];
        if (fetch->state == FETCH_OPEN)
            continue;
        add_note(fetches, memory_format("debuginfod: no debug file for %s: it had not come when "
                                        "the recording ended; 'debuginfod-find debuginfo %s' "
                                        "fetches it ahead",
                                        fetch->path, fetch->build_id_text));
        end_fetcher(fetches, fetch);
        fetch->state = FETCH_NONE;
        fetch->news_ns = DEBUG_NEWS_NEVER;
    }
    for (uint64_t deadline_ns = clock_monotonic_ns() + LONGEST_EXIT_NS;
         fetches->ending.count && clock_monotonic_ns() < deadline_ns; usleep(POLL_US))
        advance_all(fetches);
    for (size_t i = 0; i < fetches->ending.count; i++)
        kill(fetches->ending.items[i].pid, SIGKILL);
    pthread_mutex_unlock(&fetches->lock);
}

char *debug_fetches_take_note(struct debug_fetches *fetches)
{
    if (!fetches || pthread_mutex_trylock(&fetches->lock))
        return NULL;
    char *note = fetches->notes.count ? fetches->notes.items[--fetches->notes.count] : NULL;
    pthread_mutex_unlock(&fetches->lock);
    return note;
}

void debug_fetches_free(struct debug_fetches *fetches)
{
    if (!fetches)
        return;
    debug_fetches_finish(fetches);
    struct fetch **fetch;
    for (size_t position = 0; (fetch = hash_map_next(&fetches->by_id, &position, NULL));) {
        file_close(&(*fetch)->fd);
        free((*fetch)->path);
        free(*fetch);
    }
    for (char *note; (note = debug_fetches_take_note(fetches));)
        free(note);
    hash_map_free(&fetches->by_id);
    vector_free(&fetches->active);
    vector_free(&fetches->ending);
    vector_free(&fetches->notes);
    free(fetches);
}
