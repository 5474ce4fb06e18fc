#include "collector/process/opening_files.h"

#include "collector/procfs/proc_files.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/thread.h"
#include "symbolizer/base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define PATIENCE_NS (500 * NS_PER_MS)

struct file_key {
    uint64_t inode;
    uint32_t major;
    uint32_t minor;
};

struct opener {
    uint64_t since_ns;
    pid_t tid;
};

struct opening_files {
    pthread_mutex_t lock;
    pthread_cond_t opened;
    struct hash_map openers;
};

struct opening_files *opening_files_new(void)
{
    const struct opening_files files = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                                        HASH_MAP_OF(struct file_key, struct opener)};
    return memory_copy(&files, sizeof(files));
}

void opening_files_free(struct opening_files *files)
{
    if (files)
        hash_map_free(&files->openers);
    free(files);
}

/* Under the lock. Returns false if the file's opener hangs; one that lacks CPU time does not. */
static bool await_turn(struct opening_files *files, const struct file_key *key)
{
    for (const struct opener *found; (found = hash_map_find(&files->openers, key));) {
        struct opener opener = *found;
        uint64_t now_ns = clock_monotonic_ns();
        if (now_ns < opener.since_ns + PATIENCE_NS) {
            thread_wait_until(&files->opened, &files->lock, opener.since_ns + PATIENCE_NS);
            continue;
        }
        /* Without the lock, or the opener might be asleep in waiting for that. */
        pthread_mutex_unlock(&files->lock);
        bool is_asleep = proc_thread_is_asleep(getpid(), opener.tid);
        if (!is_asleep)
            usleep(10 * NS_PER_MS / NS_PER_US);
        pthread_mutex_lock(&files->lock);
        found = hash_map_find(&files->openers, key);
        if (is_asleep && found && found->since_ns == opener.since_ns)
            return false;
    }
    return true;
}

static int reopen(int path_fd)
{
    char link[32];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
    int fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? -errno : fd;
}

int opening_files_open(struct opening_files *files, int path_fd, const struct statx *status)
{
    if (!files)
        return reopen(path_fd);
    const struct file_key key = {status->stx_ino, status->stx_dev_major, status->stx_dev_minor};
    pthread_mutex_lock(&files->lock);
    bool has_turn = await_turn(files, &key);
    if (has_turn)
        *(struct opener *)hash_map_put(&files->openers, &key, NULL) =
            (struct opener){clock_monotonic_ns(), gettid()};
    pthread_mutex_unlock(&files->lock);
    if (!has_turn)
        return -ETIMEDOUT;

    int fd = reopen(path_fd);
    pthread_mutex_lock(&files->lock);
    hash_map_remove(&files->openers, &key);
    pthread_cond_broadcast(&files->opened);
    pthread_mutex_unlock(&files->lock);
    return fd;
}
