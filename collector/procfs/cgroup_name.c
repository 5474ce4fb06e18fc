#include "collector/procfs/cgroup_name.h"

#include "collector/procfs/proc_files.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <string.h>

enum { CONTAINER_ID_DIGITS = 64, SHORT_ID_DIGITS = 12 };

char *cgroup_name_read(int proc_fd)
{
    struct buffer text = {0};
    file_read_at(proc_fd, "cgroup", 1 << 16, &text);
    char *name = cgroup_name_parse(buffer_text(&text));
    buffer_free(&text);
    return name;
}

char *cgroup_name_of(pid_t pid)
{
    struct buffer text = {0};
    proc_read(pid, "cgroup", &text);
    char *name = cgroup_name_parse(buffer_text(&text));
    buffer_free(&text);
    return name;
}

/* hierarchy:controllers:path */
char *cgroup_name_parse(const char *text)
{
    const char *best = "";
    int best_length = 0;
    for (const char *line = text, *end; *line; line = end + (*end == '\n')) {
        end = strchrnul(line, '\n');
        const char *path = memchr(line, '/', (size_t)(end - line));
        if (path && (best_length <= 1 || (text_starts_with(line, "0::") && end - path > 1))) {
            best = path;
            best_length = (int)(end - path);
        }
    }
    return memory_format("%.*s", best_length, best);
}

char *cgroup_name_container(const char *cgroup)
{
    /* The innermost one, where containers are nested. */
    const char *id = "";
    while (*cgroup) {
        size_t digits = strspn(cgroup, "0123456789abcdef");
        if (digits == CONTAINER_ID_DIGITS)
            id = cgroup;
        cgroup += digits ? digits : 1;
    }
    return memory_format("%.*s", SHORT_ID_DIGITS, id);
}
