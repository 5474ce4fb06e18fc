#include "collector/jvm/jvm_mappings.h"

#include "collector/jvm/perf_data.h"
#include "collector/process/libjvm.h"
#include "collector/procfs/live_thread.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PERF_DATA_LIMIT_BYTES = 4 << 20 };

/* START-END PERMISSIONS … PATH */
static void note_mapping(const char *line, const char *path, struct jvm_mappings *mappings)
{
    char *next;
    uint64_t start = strtoull(line, &next, 16);
    uint64_t end = strtoull(next + 1, &next, 16);
    if (jvm_is_library(path) && text_starts_with(next, " r-x")) {
        mappings->libjvm_code_start = mappings->libjvm_code_start ?: start;
        mappings->libjvm_code_end = end;
    }
    const char *name = text_base_name(path);
    const char *perf_folder = strstr(path, "/hsperfdata_");
    if (jvm_is_library(path))
        snprintf(mappings->libjvm, sizeof(mappings->libjvm), "%s", path);
    /* jps and its like map the files of other JVMs too. */
    else if (perf_folder && strtol(name, NULL, 10) == mappings->inner_pid)
        snprintf(mappings->perf_data, sizeof(mappings->perf_data), "/tmp%s", perf_folder);
    if (text_starts_with(name, LAUNCH_GATE_PREFIX)) {
        snprintf(mappings->gate_name, sizeof(mappings->gate_name), "%s", name);
        mappings->gate_address = start;
    }
    mappings->has_agent |= text_starts_with(path, "/memfd:" AGENT_CONTROL_NAME);
    mappings->has_any_agent |= text_starts_with(path, "/memfd:" AGENT_NAME_PREFIX);
    mappings->has_launcher |= text_starts_with(name, LAUNCH_LIBRARY);
    mappings->musl |= text_starts_with(name, "ld-musl-");
    mappings->openj9 |= text_starts_with(name, "libj9vm");
}

int jvm_read_mappings(pid_t pid, struct jvm_mappings *mappings)
{
    *mappings = (struct jvm_mappings){0};
    struct proc_status status;
    int result = proc_read_status(pid, &status);
    mappings->inner_pid = status.inner_pid;
    int fd = result < 0 ? result : live_thread_open(pid, "maps", O_RDONLY);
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
            note_mapping(line, path, mappings);
    }
    free(line);
    fclose(maps);
    return 0;
}

char *jvm_perf_text(pid_t pid, const struct jvm_mappings *mappings, const char *counter)
{
    struct buffer file = {0};
    char *text = NULL;
    if (mappings->perf_data[0] &&
        proc_read_in_root(pid, mappings->perf_data, PERF_DATA_LIMIT_BYTES, &file) == 0)
        text = perf_data_text(file.items, file.count, counter);
    buffer_free(&file);
    return text;
}
