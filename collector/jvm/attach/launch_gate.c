#include "collector/jvm/attach/launch_gate.h"

#include "collector/jvm/attach/launch_folder.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { GATE_BYTES = LAUNCH_GATE_WORDS * sizeof(uint64_t) };

struct launch_gate {
    char *folder;
    char *path;
    /* Holds the lock; -1 once the gate is closed. */
    int fd;
    _Atomic uint64_t *words;
    atomic_uint used_count;
    bool is_alone;
};

static int lock_file(int fd)
{
    return fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
}

/* Those of collectors that were killed. A new one is empty until it is locked. */
static void remove_dead_gates(const char *folder)
{
    DIR *files = opendir(folder);
    for (const struct dirent *file; files && (file = readdir(files));) {
        int fd = text_starts_with(file->d_name, LAUNCH_GATE_PREFIX)
                     ? openat(dirfd(files), file->d_name, O_WRONLY | O_CLOEXEC)
                     : -1;
        if (fd >= 0 && lseek(fd, 0, SEEK_END) > 0 && lock_file(fd) == 0)
            unlinkat(dirfd(files), file->d_name, 0);
        file_close(&fd);
    }
    if (files)
        closedir(files);
}

static int make_file(struct launch_gate *gate)
{
    static const char zeros[GATE_BYTES];
    gate->path = memory_format("%s/" LAUNCH_GATE_PREFIX "XXXXXX", gate->folder);
    gate->fd = mkostemp(gate->path, O_CLOEXEC);
    if (gate->fd < 0 || lock_file(gate->fd) || fchmod(gate->fd, 0644))
        return -errno;
    int result = file_write_all(gate->fd, zeros, sizeof(zeros));
    if (result)
        return result;
    void *words = mmap(NULL, GATE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, gate->fd, 0);
    if (words == MAP_FAILED)
        return -errno;
    gate->words = words;
    /* A mapping keeps the lock alive, and so must not outlive this process in a child. */
    return madvise(words, GATE_BYTES, MADV_DONTFORK) ? -errno : 0;
}

int launch_gate_new(bool is_alone, struct launch_gate **out, struct error *error)
{
    struct launch_gate *gate = memory_zeroed(1, sizeof(*gate));
    gate->fd = -1;
    gate->is_alone = is_alone;
    int result = launch_folder_prepare(&gate->folder, error);
    if (!result) {
        remove_dead_gates(gate->folder);
        result = make_file(gate);
        if (result)
            error_format(error, "cannot write in %s: %s", gate->folder, strerror(-result));
    }
    if (result)
        launch_gate_free(gate);
    else
        *out = gate;
    return result;
}

void launch_gate_close(struct launch_gate *gate)
{
    if (!gate || gate->fd < 0)
        return;
    unlink(gate->path);
    fcntl(gate->fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    file_close(&gate->fd);
}

void launch_gate_free(struct launch_gate *gate)
{
    if (!gate)
        return;
    launch_gate_close(gate);
    if (gate->words)
        munmap((void *)gate->words, GATE_BYTES);
    free(gate->folder);
    free(gate->path);
    free(gate);
}

static void prepend(const char *variable, const char *item)
{
    const char *before = getenv(variable);
    char *value = memory_format("%s%s%s", item, before ? ":" : "", before ?: "");
    setenv(variable, value, 1);
    free(value);
}

void launch_gate_export(const struct launch_gate *gate)
{
    char *library = memory_format("%s/" LAUNCH_LIBRARY, gate->folder);
    prepend("LD_PRELOAD", library);
    free(library);
    setenv(LAUNCH_VARIABLE, gate->path, 1);
    if (gate->is_alone)
        setenv(LAUNCH_ALONE_VARIABLE, "1", 1);
    else
        /* A program with AddressSanitizer would refuse to run behind any preloaded library. */
        prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
}

uint64_t launch_gate_find(const struct launch_gate *gate, const struct jvm_mappings *mappings)
{
    return strcmp(mappings->gate_name, text_base_name(gate->path)) == 0
               ? launch_gate_ticket(mappings->gate_address, (uint32_t)mappings->inner_pid)
               : 0;
}

void launch_gate_answer(struct launch_gate *gate, uint64_t ticket, enum launch_answer answer)
{
    for (size_t i = 0; i < LAUNCH_GATE_WORDS; i++) {
        uint64_t word = gate->words[i];
        if ((word & ~(uint64_t)LAUNCH_ANSWER_MASK) == ticket &&
            atomic_compare_exchange_strong(&gate->words[i], &word, answer ? ticket | answer : 0))
            return;
    }
    /* The JVM of the oldest word has long gone on. */
    if (answer)
        gate->words[gate->used_count++ % LAUNCH_GATE_WORDS] = ticket | answer;
}
