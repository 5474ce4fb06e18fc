#include "collector/kernel/tracefs.h"

#include "collector/kernel/perf_event.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/vector.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LARGEST_LIST_BYTES = 16 << 20 };

static int mount_privately(void)
{
    int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    int fd = -1;
    if (context >= 0 && syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        fd = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
    file_close(&context);
    return fd;
}

static int open_tracefs(struct error *error)
{
    if (perf_event_is_locked_down())
        return error_set(error, -EACCES, "tracepoints are out of reach: " PERF_EVENT_LOCKDOWN);
    int fd = open("/sys/kernel/tracing", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && faccessat(fd, "events", R_OK, 0) == 0)
        return fd;
    file_close(&fd);
    fd = mount_privately();
    if (fd >= 0)
        return fd;
    return error_set(error, -EACCES, "tracepoints are out of reach: %s",
                     geteuid()
                         ? "they need root; run with sudo"
                         : "tracefs is not mounted and cannot be; mount it at /sys/kernel/tracing");
}

int tracefs_find(const char *tracepoint, uint64_t *id, struct error *error)
{
    int fd = open_tracefs(error);
    if (fd < 0)
        return fd;
    int group_length = (int)strcspn(tracepoint, ":");
    char *path =
        memory_format("events/%.*s/%s/id", group_length, tracepoint, tracepoint + group_length + 1);
    struct buffer text = {0};
    int result = file_read_at(fd, path, 64, &text);
    if (result)
        error_format(error,
                     "this kernel has no tracepoint %s; 'asprof-sys list --tracepoints' shows "
                     "those that it has",
                     tracepoint);
    *id = strtoull(buffer_text(&text), NULL, 10);
    buffer_free(&text);
    free(path);
    close(fd);
    return result;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

int tracefs_list(void (*visit)(void *context, const char *tracepoint), void *context,
                 struct error *error)
{
    int fd = open_tracefs(error);
    if (fd < 0)
        return fd;
    struct buffer text = {0};
    int result = file_read_at(fd, "available_events", LARGEST_LIST_BYTES, &text);
    if (result)
        error_format(error, "cannot read the list of tracepoints: %s", strerror(-result));

    VECTOR(char *) names = {0};
    buffer_text(&text);
    for (char *rest = (char *)text.items, *name; (name = strtok_r(rest, "\n", &rest));)
        vector_push(&names, name);
    vector_sort(&names, compare_names);
    for (size_t i = 0; i < names.count; i++)
        visit(context, names.items[i]);
    vector_free(&names);
    buffer_free(&text);
    close(fd);
    return result;
}
