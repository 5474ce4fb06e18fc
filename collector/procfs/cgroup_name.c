#include "collector/procfs/cgroup_name.h"

#include "collector/procfs/cgroup_folder.h"
#include "collector/procfs/proc_files.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/container_id.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

/* The host's name for the top of our cgroup namespace; empty if that is the root, or unknown.
 * Finding it searches folders, so that is done once. */
static char namespace_top[PATH_MAX];
static pthread_once_t namespace_top_sought = PTHREAD_ONCE_INIT;

/* Ends `text` behind that path. NULL if it has none. */
static const char *cut_version_2(char *text)
{
    char *line = text_starts_with(text, "0::") ? text : strstr(text, "\n0::");
    char *path = line ? strchr(line, '/') : NULL;
    return strsep(&path, "\n");
}

static void seek_namespace_top(void)
{
    int proc_fd = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct cgroup_folder own = {.mount_fd = -1};
    struct buffer text = {0};
    proc_read(getpid(), "cgroup", &text);
    const char *inside = cut_version_2((char *)buffer_text(&text));
    if (inside && !cgroup_folder_is_first_namespace(proc_fd) &&
        cgroup_folder_open(proc_fd, getpid(), "", &own, NULL) == 0 && !own.has_hidden_ancestors) {
        size_t length = strlen(own.path), inside_length = inside[1] ? strlen(inside) : 0;
        if (length > inside_length &&
            !strncmp(own.path + length - inside_length, inside, inside_length))
            memcpy(namespace_top, own.path, length - inside_length);
    }
    cgroup_folder_close(&own);
    buffer_free(&text);
    file_close(&proc_fd);
}

char *cgroup_name_outside(const char *top, const char *name)
{
    size_t length = strlen(top);
    for (; text_starts_with(name, "/../") || strcmp(name, "/..") == 0; name += strlen("/..")) {
        const char *slash = memrchr(top, '/', length);
        length = slash ? (size_t)(slash - top) : 0;
    }
    const char *rest = strcmp(name, "/") == 0 ? "" : name;
    return memory_format("%.*s%s", (int)length, top, length || *rest ? rest : "/");
}

/* Frees `text`. */
static char *take_name(struct buffer *text)
{
    pthread_once(&namespace_top_sought, seek_namespace_top);
    const char *inside = *namespace_top ? cut_version_2((char *)buffer_text(text)) : NULL;
    char *name =
        inside ? cgroup_name_outside(namespace_top, inside) : cgroup_name_parse(buffer_text(text));
    buffer_free(text);
    return name;
}

char *cgroup_name_read(int proc_fd)
{
    struct buffer text = {0};
    file_read_at(proc_fd, "cgroup", 1 << 16, &text);
    return take_name(&text);
}

char *cgroup_name_of(pid_t pid)
{
    struct buffer text = {0};
    proc_read(pid, "cgroup", &text);
    return take_name(&text);
}

/* hierarchy:controllers:path */
char *cgroup_name_parse(const char *text)
{
    const char *best = "";
    int best_length = 0, best_rank = -1;
    for (const char *line = text, *end; *line; line = end + (*end == '\n')) {
        end = strchrnul(line, '\n');
        const char *path = memchr(line, '/', (size_t)(end - line));
        if (!path)
            continue;
        /* Beside version 1, a runtime may leave its containers in its own cgroup of version 2. */
        int rank = end - path == 1 ? 0
                                   : 1 + text_starts_with(line, "0::") +
                                         (*container_id_find(path, end) ? 2 : 0);
        if (rank > best_rank) {
            best = path;
            best_length = (int)(end - path);
            best_rank = rank;
        }
    }
    return memory_format("%.*s", best_length, best);
}
