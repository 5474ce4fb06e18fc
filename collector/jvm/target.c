#include "collector/jvm/target.h"

#include "collector/jvm/discovery.h"
#include "collector/jvm/perf_data.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/file_in_root.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PROC_FILE_LIMIT_BYTES = 8 << 20, PERF_DATA_LIMIT_BYTES = 4 << 20 };

static int open_proc(pid_t pid, const char *name, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    int fd = open(path, flags | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int target_read_proc(pid_t pid, const char *name, struct buffer *out)
{
    int fd = open_proc(pid, name, O_RDONLY);
    if (fd < 0)
        return fd;
    int result = file_read_all(fd, PROC_FILE_LIMIT_BYTES, out);
    close(fd);
    return result;
}

/* The number in a column of a line of /proc/PID/status, or in its last if it has fewer. */
static uint64_t status_number(const char *text, const char *key, unsigned column, int base)
{
    const char *next = strstr(text, key);
    uint64_t value = 0;
    if (!next)
        return 0;
    next += strlen(key);
    for (unsigned i = 0; i <= column && *next == '\t'; i++) {
        char *end;
        value = strtoull(next + 1, &end, base);
        next = end;
    }
    return value;
}

struct target_status target_parse_status(const char *text)
{
    const char *state = strstr(text, "\nState:\t");
    struct target_status status = {
        .pid = (pid_t)status_number(text, "\nTgid:", 0, 10),
        .inner_pid = (pid_t)status_number(text, "\nNStgid:", UINT_MAX, 10),
        .uid = (uid_t)status_number(text, "\nUid:", 1, 10),
        .gid = (gid_t)status_number(text, "\nGid:", 1, 10),
        .state = state ? state[strlen("\nState:\t")] : '?',
        .caught_signals = status_number(text, "\nSigCgt:", 0, 16),
    };
    status.inner_pid = status.inner_pid ?: status.pid;
    return status;
}

int target_read_status(pid_t pid, struct target_status *status)
{
    struct buffer file = {0};
    int result = target_read_proc(pid, "status", &file);
    *status = target_parse_status(buffer_text(&file));
    buffer_free(&file);
    return result;
}

int64_t target_monotonic_offset_ns(pid_t pid)
{
    static const char key[] = "monotonic";
    struct buffer file = {0};
    target_read_proc(pid, "timens_offsets", &file);
    char *next = strstr(buffer_text(&file), key);
    int64_t seconds = next ? strtoll(next + strlen(key), &next, 10) : 0;
    int64_t nanoseconds = next ? strtoll(next, NULL, 10) : 0;
    buffer_free(&file);
    return seconds * (int64_t)NS_PER_SECOND + nanoseconds;
}

int64_t target_clock_offset_ns(pid_t pid)
{
    return target_monotonic_offset_ns(getpid()) - target_monotonic_offset_ns(pid);
}

int target_read_file(pid_t pid, const char *path, size_t limit_bytes, struct buffer *out)
{
    int root_fd = open_proc(pid, "root", O_PATH);
    if (root_fd < 0)
        return root_fd;
    int fd = file_open_in_root(root_fd, path);
    close(root_fd);
    int result = fd < 0 ? fd : file_read_all(fd, limit_bytes, out);
    file_close(&fd);
    return result;
}

static void note_mapping(const char *path, pid_t inner_pid, struct target_mappings *mappings)
{
    const char *name = text_base_name(path);
    const char *perf_folder = strstr(path, "/hsperfdata_");
    if (jvm_is_library(path))
        snprintf(mappings->libjvm, sizeof(mappings->libjvm), "%s", path);
    /* jps and its like map the files of other JVMs too. */
    else if (perf_folder && strtol(name, NULL, 10) == inner_pid)
        snprintf(mappings->perf_data, sizeof(mappings->perf_data), "/tmp%s", perf_folder);
    if (text_starts_with(path, "/memfd:" AGENT_ADDRESS_PREFIX) && !mappings->agent_address[0]) {
        const char *address = path + strlen("/memfd:");
        snprintf(mappings->agent_address, sizeof(mappings->agent_address), "%.*s",
                 (int)strcspn(address, " "), address);
    }
    mappings->musl |= text_starts_with(name, "ld-musl-");
    mappings->openj9 |= text_starts_with(name, "libj9vm");
}

int target_read_mappings(pid_t pid, struct target_mappings *mappings)
{
    *mappings = (struct target_mappings){0};
    struct target_status status;
    int result = target_read_status(pid, &status);
    int fd = result < 0 ? result : open_proc(pid, "maps", O_RDONLY);
    if (fd < 0)
        return fd;
    FILE *maps = fdopen(fd, "r");
    if (!maps) {
        close(fd);
        return -ENOMEM;
    }
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, maps) > 0) {
        line[strcspn(line, "\n")] = '\0';
        const char *path = strchr(line, '/');
        if (path)
            note_mapping(path, status.inner_pid, mappings);
    }
    free(line);
    fclose(maps);
    return 0;
}

char *target_perf_text(pid_t pid, const struct target_mappings *mappings, const char *counter)
{
    struct buffer file = {0};
    char *text = NULL;
    if (mappings->perf_data[0] &&
        target_read_file(pid, mappings->perf_data, PERF_DATA_LIMIT_BYTES, &file) == 0)
        text = perf_data_text(file.items, file.count, counter);
    buffer_free(&file);
    return text;
}
