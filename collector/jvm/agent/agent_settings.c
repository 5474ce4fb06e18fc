#include "collector/jvm/agent/agent_settings.h"

#include "collector/procfs/proc_files.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* The walker stands in for a stack that finds no room, but not for events or code. */
    LEAST_RING_BYTES = 512 << 10,
    LEAST_RING_BYTES_FOR_EVENTS = 4 << 20,
    MOST_RING_BYTES = 64 << 20,
    USUAL_ANSWER_BYTES = 1024,
};

static uint32_t wanted_features(const struct agent_request *request)
{
    return (request->signal_interval_ns ? AGENT_STACKS : 0) |
           (request->want_code_map ? AGENT_CODE_MAP : 0) |
           (request->want_all_methods ? AGENT_ALL_METHODS : 0) |
           (request->alloc_interval_bytes ? AGENT_ALLOCATIONS : 0) |
           (request->alloc_interval_bytes && request->alloc_live ? AGENT_LIVE_ONLY : 0) |
           (request->want_monitors ? AGENT_MONITORS : 0);
}

/* Room for a quarter of a second of answers from every CPU. */
static uint64_t choose_ring_bytes(const struct agent_request *request)
{
    uint64_t rate = request->signal_interval_ns ? NS_PER_SECOND / request->signal_interval_ns : 0;
    uint64_t wanted = rate * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN) * USUAL_ANSWER_BYTES / 4;
    bool has_events = wanted_features(request) & ~AGENT_STACKS;
    uint64_t bytes = has_events ? LEAST_RING_BYTES_FOR_EVENTS : LEAST_RING_BYTES;
    while (bytes < wanted && bytes < MOST_RING_BYTES)
        bytes *= 2;
    return bytes;
}

static bool shares_thread_ids(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/ns/pid", pid);
    struct stat ours;
    struct stat theirs;
    return stat("/proc/self/ns/pid", &ours) == 0 && stat(path, &theirs) == 0 &&
           ours.st_ino == theirs.st_ino;
}

/* A choice that the agent could get wrong is not sent: the caller applies it anyway. */
static void choose_threads(const struct agent_request *request, struct agent_settings *settings)
{
    const id_ranges *tids = request->thread_ids;
    if (tids && tids->count <= AGENT_TID_RANGE_LIMIT && shares_thread_ids(request->pid)) {
        for (size_t i = 0; i < tids->count; i++) {
            settings->tids[i].first = tids->items[i].first;
            settings->tids[i].last = tids->items[i].last;
        }
    }
    struct buffer patterns = {0};
    for (size_t i = 0; i < request->thread_pattern_count; i++) {
        for (const char *next = request->thread_patterns[i]; *next; next++)
            buffer_format(&patterns, "%s%c", strchr("?[\\", *next) ? "\\" : "", *next);
        if (*request->thread_patterns[i])
            buffer_add_u8(&patterns, 0);
    }
    if (patterns.count && patterns.count < AGENT_PATTERN_BYTES)
        memcpy(settings->thread_patterns, patterns.items, patterns.count);
    buffer_free(&patterns);
}

struct agent_settings agent_settings_for(const struct agent_request *request)
{
    struct agent_settings settings = {
        .features = wanted_features(request),
        .max_depth =
            request->max_depth < AGENT_DEPTH_LIMIT ? request->max_depth : AGENT_DEPTH_LIMIT,
        .ring_bytes = choose_ring_bytes(request),
        .clock_offset_ns = proc_clock_offset_ns(request->pid),
        .alloc_interval_bytes = request->alloc_interval_bytes,
        .monitor_interval_ns = request->monitor_interval_ns,
    };
    choose_threads(request, &settings);
    return settings;
}
