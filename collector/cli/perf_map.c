/* `perf-map`: writes a JVM's JIT method map in the form that perf and bcc read. */
#include "collector/cli/commands.h"
#include "collector/export/output_file.h"
#include "collector/jvm/agent/agent_link.h"
#include "collector/jvm/agent/code_map.h"
#include "collector/jvm/discovery.h"
#include "collector/jvm/jvm_list.h"
#include "collector/process/image.h"
#include "collector/user/invoking_user.h"
#include "collector/user/message.h"
#include "collector/user/options.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { POLL_MS = 5, ATTACH_LIMIT_SECONDS = 15, LISTING_LIMIT_SECONDS = 60 };

struct settings {
    const char *targets;
    const char *path;
};

static const struct option_spec option_specs[] = {
    {'p', "pid", "PID[,PID...]", "These JVMs, by pid, main class or jar",
     .offset = offsetof(struct settings, targets), .offer = OFFER_JVMS},
    {'f', "file", "FILE", "Where to write; %p is the pid (default: /tmp/perf-%p.map)",
     .offset = offsetof(struct settings, path), .offer = OFFER_FILES},
    {0},
};

static int ask_agent(pid_t pid, struct hotspot *hotspot, struct buffer *text, size_t *count,
                     struct error *error)
{
    struct agent_link *link = agent_link_new(
        &(struct agent_request){.pid = pid, .may_load = true, .want_code_map = true});
    uint64_t start_ns = clock_monotonic_ns();
    const struct code_map *map = NULL;
    for (enum agent_state state; (state = agent_link_poll(link, hotspot)) != AGENT_REFUSED;) {
        if (state == AGENT_WARNS)
            message_print("process %d: %s; 'jcmd %d Compiler.perfmap' has no such cost", pid,
                          agent_link_reason(link), pid);
        uint64_t limit = state == AGENT_READY ? LISTING_LIMIT_SECONDS : ATTACH_LIMIT_SECONDS;
        map = agent_link_whole_code_map(link);
        if (map || clock_monotonic_ns() - start_ns > limit * NS_PER_SECOND || !jvm_is_mapped(pid))
            break;
        poll(NULL, 0, POLL_MS);
    }
    const char *reason = agent_link_reason(link);
    int result = 0;
    if (!map) {
        result = error_set(error, -EIO, "no JIT method map from process %d: %s", pid,
                           reason ?: "the JVM exited, or is stuck");
    } else {
        *count = code_map_write_perf(map, text);
        if (reason)
            message_print("process %d: %s", pid, reason);
    }
    agent_link_free(link);
    return result;
}

static int read_map(pid_t pid, struct buffer *text, size_t *count, struct error *error)
{
    if (!jvm_is_mapped(pid))
        return error_set(error, -EINVAL,
                         "process %d is no JVM, or another user's; see 'sudo asprof-sys list'",
                         pid);
    struct elf_cache *modules = elf_cache_new();
    struct image *image = image_find(pid, modules);
    image_reload(image);
    struct hotspot *hotspot = NULL;
    image_open_hotspot(image, &hotspot, NULL);
    int result = ask_agent(pid, hotspot, text, count, error);
    hotspot_free(hotspot);
    image_free(image);
    elf_cache_free(modules);
    return result;
}

/* Anyone may have put a link at this name, so a new file is renamed over it. perf reads only a map
 * that is root's or its own user's, so under sudo just the group is the invoking user's. */
static int write_in_tmp(const char *path, const struct buffer *text, struct error *error)
{
    char *temporary = memory_format("%s.XXXXXX", path);
    int fd = mkostemp(temporary, O_CLOEXEC);
    int result = fd < 0 ? -errno : file_write_all(fd, text->items, text->count);
    struct invoking_user user;
    if (result == 0 && invoking_user_find(&user) &&
        (fchown(fd, 0, user.gid) < 0 || fchmod(fd, S_IRUSR | S_IWUSR | S_IRGRP) < 0))
        result = -errno;
    if (result == 0 && rename(temporary, path) < 0)
        result = -errno;
    if (result < 0 && fd >= 0)
        unlink(temporary);
    file_close(&fd);
    free(temporary);
    return result < 0 ? output_file_explain(path, result, error) : 0;
}

static int write_chosen(const char *path, const struct buffer *text, struct error *error)
{
    struct output_file file;
    int result = output_file_open(&file, path, 0, error);
    if (result < 0)
        return result;
    result = file_write_all(file.fd, text->items, text->count);
    result = result < 0 ? output_file_explain(file.name, result, error)
                        : output_file_publish(&file, error);
    output_file_close(&file);
    return result;
}

static int write_map(pid_t pid, const char *pattern, struct error *error)
{
    char pid_text[16];
    snprintf(pid_text, sizeof(pid_text), "%d", pid);
    char *path = output_path_expand(pattern ?: "/tmp/perf-%p.map", pid_text, clock_unix_ns());
    struct buffer text = {0};
    size_t count = 0;
    int result = pattern ? output_file_check(path, error) : 0;
    if (result == 0)
        result = read_map(pid, &text, &count, error);
    if (result == 0)
        result = pattern ? write_chosen(path, &text, error) : write_in_tmp(path, &text, error);
    if (result == 0 && strcmp(path, "-") != 0)
        message_print("wrote %zu methods and stubs to %s", count, path);
    buffer_free(&text);
    free(path);
    return result;
}

static int write_maps(const struct settings *settings, const pid_list *pids)
{
    struct error error;
    if (pids->count > 1 && settings->path && !output_path_has_pid(settings->path)) {
        error_format(&error, "each JVM needs a file of its own; put %%p in '%s'", settings->path);
        return message_usage("perf-map", &error);
    }
    int status = EXIT_SUCCESS;
    for (size_t i = 0; i < pids->count; i++) {
        if (write_map(pids->items[i], settings->path, &error) < 0)
            status = message_failure(&error);
    }
    return status;
}

static int run_perf_map(int argc, char **argv)
{
    struct settings settings = {0};
    int status;
    if (!options_parse(&command_perf_map, &settings, argc, argv, NULL, &status))
        return status;
    struct error error;
    if (!settings.targets) {
        error_format(&error, "no JVM was named; give -p PID");
        return message_usage("perf-map", &error);
    }
    pid_list pids = {0};
    status = jvm_resolve_pids(settings.targets, &pids, &error) < 0 ? message_failure(&error)
                                                                   : write_maps(&settings, &pids);
    vector_free(&pids);
    return status;
}

const struct command command_perf_map = {
    .name = "perf-map",
    .run = run_perf_map,
    .summary = "Write a JVM's JIT method map for perf and bcc",
    .synopsis = "-p PID [-f FILE]",
    .description = "Loads the agent into a JVM, and writes its compiled methods and stubs as "
                   "they are now,\nfor perf and bcc to name Java frames with.",
    .groups = (const struct option_group[]){{"Options", .specs = option_specs}, {0}},
};
