#include "collector/export/retention.h"

#include "symbolizer/base/units.h"
#include "symbolizer/formats/recording/recording_block.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#define TWO_DIGITS "[0-9][0-9]"
#define TIME_GLOB TWO_DIGITS TWO_DIGITS TWO_DIGITS TWO_DIGITS "-" TWO_DIGITS TWO_DIGITS TWO_DIGITS

struct kept_file {
    const char *path;
    uint64_t size_bytes;
    uint64_t modified_ns;
};

static void add_glob(struct buffer *out, const char *pattern)
{
    for (; *pattern; pattern++) {
        if (pattern[0] == '%' && pattern[1] && strchr("pt%", pattern[1])) {
            pattern++;
            buffer_add_text(out, *pattern == 't' ? TIME_GLOB : *pattern == 'p' ? "*" : "%");
        } else {
            buffer_format(out, "%s%c", strchr("*?[\\", *pattern) ? "\\" : "", *pattern);
        }
    }
}

static bool is_recording(const char *path)
{
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    uint8_t bytes[RECORDING_HEADER_BYTES];
    struct recording_header header;
    bool whole = read(fd, bytes, sizeof(bytes)) == sizeof(bytes);
    close(fd);
    return whole && recording_header_parse(cursor_over(bytes, sizeof(bytes)), &header);
}

static int newest_first(const void *left, const void *right)
{
    const struct kept_file *a = left;
    const struct kept_file *b = right;
    if (a->modified_ns != b->modified_ns)
        return a->modified_ns > b->modified_ns ? -1 : 1;
    return strcmp(b->path, a->path);
}

static int delete_beyond(const glob_t *matches, const struct stat *current, uint64_t limit_bytes,
                         struct error *error)
{
    VECTOR(struct kept_file) files = {0};
    for (size_t i = 0; i < matches->gl_pathc; i++) {
        const char *path = matches->gl_pathv[i];
        struct stat file;
        if (lstat(path, &file) || !S_ISREG(file.st_mode) ||
            (file.st_dev == current->st_dev && file.st_ino == current->st_ino) ||
            !is_recording(path))
            continue;
        uint64_t modified_ns = (uint64_t)file.st_mtim.tv_sec * NS_PER_SECOND + file.st_mtim.tv_nsec;
        vector_push(&files, (struct kept_file){path, (uint64_t)file.st_size, modified_ns});
    }
    vector_sort(&files, newest_first);

    uint64_t used_bytes = (uint64_t)current->st_size;
    if (files.count && files.items[0].size_bytes > used_bytes)
        used_bytes = files.items[0].size_bytes;
    int result = 0;
    for (size_t i = 0; i < files.count; i++) {
        const char *path = files.items[i].path;
        used_bytes += files.items[i].size_bytes;
        if (used_bytes > limit_bytes && unlink(path) && errno != ENOENT && !result)
            result = error_set(error, -errno, "cannot delete %s to stay within --keep: %m", path);
    }
    vector_free(&files);
    return result;
}

int retention_apply(const char *pattern, const char *current, uint64_t limit_bytes,
                    struct error *error)
{
    struct stat current_file;
    if (stat(current, &current_file))
        current_file = (struct stat){0};
    struct buffer wildcards = {0};
    add_glob(&wildcards, pattern);
    glob_t matches = {0};
    int status = glob(buffer_text(&wildcards), GLOB_NOSORT, NULL, &matches);
    int result = status && status != GLOB_NOMATCH
                     ? error_set(error, -EIO, "cannot list %s to stay within --keep", pattern)
                     : delete_beyond(&matches, &current_file, limit_bytes, error);
    globfree(&matches);
    buffer_free(&wildcards);
    return result;
}
