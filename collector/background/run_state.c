#include "collector/background/run_state.h"

#include "symbolizer/base/cursor.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A state is this text, two times, a flag and the arguments, and then each file's identity and
 * path. Numbers have 8 bytes, and texts end in NUL. */
#define STATE_MAGIC "asprof-sys state 1"

enum { LARGEST_STATE_BYTES = 256 << 20, SHOWN_LOG_BYTES = 8192 };

/* File systems give a deleted file's inode to the next new one, so the time of birth counts too. */
static uint64_t identify(int folder_fd, const char *path, uint64_t *size_bytes)
{
    struct statx status;
    if (statx(folder_fd, path, AT_EMPTY_PATH, STATX_INO | STATX_BTIME | STATX_SIZE, &status))
        return 0;
    if (!(status.stx_mask & STATX_BTIME))
        status.stx_btime = (struct statx_timestamp){0};
    const uint64_t facts[] = {status.stx_ino, (uint64_t)status.stx_btime.tv_sec,
                              status.stx_btime.tv_nsec};
    if (size_bytes)
        *size_bytes = status.stx_size;
    return hash_bytes(facts, sizeof(facts)) | 1;
}

char *run_file_locate(const struct run_file *file, uint64_t *size_bytes)
{
    static const char *const suffixes[] = {"", ".old"};
    for (size_t i = 0; i < ARRAY_COUNT(suffixes); i++) {
        char *path = memory_format("%s%s", file->path, suffixes[i]);
        if (identify(AT_FDCWD, path, size_bytes) == file->identity)
            return path;
        free(path);
    }
    return NULL;
}

void run_state_add_file(struct run_state *state, const char *path, int fd)
{
    char *folder = *path == '/' ? NULL : getcwd(NULL, 0);
    vector_push(&state->files,
                (struct run_file){folder ? memory_format("%s/%s", folder[1] ? folder : "", path)
                                         : memory_copy_text(path),
                                  identify(fd, "", NULL)});
    free(folder);

    size_t gone = 0;
    char *found = NULL;
    while (gone + 1 < state->files.count &&
           !(found = run_file_locate(&state->files.items[gone], NULL)))
        free(state->files.items[gone++].path);
    free(found);
    state->files.count -= gone;
    memmove(state->files.items, state->files.items + gone,
            state->files.count * sizeof(struct run_file));
}

static void add_terminated(struct buffer *out, const char *text)
{
    buffer_add(out, text, strlen(text) + 1);
}

int run_state_save(const struct run_state *state, const struct run_folder *folder, const char *name,
                   struct error *error)
{
    struct buffer bytes = {0};
    add_terminated(&bytes, STATE_MAGIC);
    buffer_add_little_endian(&bytes, state->start_unix_ns, 8);
    buffer_add_little_endian(&bytes, state->end_unix_ns, 8);
    buffer_add_little_endian(&bytes, state->has_failed, 8);
    add_terminated(&bytes, state->arguments);
    for (size_t i = 0; i < state->files.count; i++) {
        buffer_add_little_endian(&bytes, state->files.items[i].identity, 8);
        add_terminated(&bytes, state->files.items[i].path);
    }

    char *temporary = memory_format("%s.next", name);
    char *final = memory_format("%s.state", name);
    int fd = run_folder_open_file(folder, temporary, "", O_WRONLY | O_CREAT | O_TRUNC);
    int result = fd < 0 ? fd : file_write_all(fd, bytes.items, bytes.count);
    if (!result && renameat(folder->fd, temporary, folder->fd, final))
        result = -errno;
    if (result)
        error_format(error, "cannot write %s/%s: %s", folder->path, final, strerror(-result));
    file_close(&fd);
    free(temporary);
    free(final);
    buffer_free(&bytes);
    return result;
}

static bool parse(struct cursor bytes, struct run_state *state)
{
    const char *magic = cursor_text(&bytes);
    state->start_unix_ns = cursor_little_endian(&bytes, 8);
    state->end_unix_ns = cursor_little_endian(&bytes, 8);
    state->has_failed = cursor_little_endian(&bytes, 8);
    const char *arguments = cursor_text(&bytes);
    if (!magic || !arguments || strcmp(magic, STATE_MAGIC) != 0)
        return false;
    state->arguments = memory_copy_text(arguments);
    for (;;) {
        uint64_t identity = cursor_little_endian(&bytes, 8);
        const char *path = cursor_text(&bytes);
        if (!path)
            return state->files.count > 0;
        vector_push(&state->files, (struct run_file){memory_copy_text(path), identity});
    }
}

static int explain_absence(const struct run_folder *folder, const char *name, struct error *error)
{
    run_names names = {0};
    struct buffer remedy = {0};
    run_folder_list(folder, &names);
    for (size_t i = 0; i < names.count; i++)
        buffer_format(&remedy, "%s%s", i ? ", " : "give --name with one of: ", names.items[i]);
    if (!names.count)
        buffer_format(&remedy, "'asprof-sys start' begins one%s",
                      geteuid() ? ", and one that was begun with sudo needs sudo here too" : "");
    error_format(error, "there is no background recording '%s'; %s", name, buffer_text(&remedy));
    buffer_free(&remedy);
    run_names_free(&names);
    return -ENOENT;
}

int run_state_load(struct run_state *state, const struct run_folder *folder, const char *name,
                   struct error *error)
{
    run_state_free(state);
    struct buffer bytes = {0};
    int fd = run_folder_open_file(folder, name, ".state", O_RDONLY);
    int result = fd < 0 ? fd : file_read_all(fd, LARGEST_STATE_BYTES, &bytes);
    if (result == -ENOENT)
        explain_absence(folder, name, error);
    else if (result || !parse(cursor_over(bytes.items, bytes.count), state))
        result = error_set(error, -EINVAL, "cannot read %s/%s.state: %s; delete it", folder->path,
                           name, result ? strerror(-result) : "it is damaged or another version's");
    file_close(&fd);
    buffer_free(&bytes);
    return result;
}

void run_state_free(struct run_state *state)
{
    for (size_t i = 0; i < state->files.count; i++)
        free(state->files.items[i].path);
    vector_free(&state->files);
    free(state->arguments);
    memset(state, 0, sizeof(*state));
}

void run_log_print(const struct run_folder *folder, const char *name, FILE *out)
{
    int fd = run_folder_open_file(folder, name, ".log", O_RDONLY);
    if (fd < 0)
        return;
    char text[SHOWN_LOG_BYTES + 1] = "";
    off_t skipped = lseek(fd, 0, SEEK_END) - SHOWN_LOG_BYTES;
    if (pread(fd, text, SHOWN_LOG_BYTES, skipped > 0 ? skipped : 0) > 0) {
        if (skipped > 0)
            fprintf(out, "Earlier messages are in %s/%s.log.", folder->path, name);
        fputs(skipped > 0 ? strchrnul(text, '\n') : text, out);
    }
    close(fd);
}
