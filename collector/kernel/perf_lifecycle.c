#include "collector/kernel/perf_lifecycle.h"

#include <stdio.h>

struct perf_event_attr perf_lifecycle_attributes(void)
{
    struct perf_event_attr attributes =
        perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attributes.mmap = attributes.mmap2 = attributes.task = 1;
    attributes.comm = attributes.comm_exec = 1;
    attributes.exclude_kernel = 1;
    /* Ends every record with its time. */
    attributes.sample_id_all = 1;
    attributes.sample_type = PERF_SAMPLE_TIME;
    return attributes;
}

static struct observation *parse_mapping(struct cursor *body, uint64_t time_ns, uint32_t pid)
{
    struct file_mapping mapping = {.start = cursor_little_endian(body, 8)};
    mapping.end = mapping.start + cursor_little_endian(body, 8);
    mapping.file_offset = cursor_little_endian(body, 8);
    cursor_bytes(body, 8); /* The device. */
    mapping.inode = cursor_little_endian(body, 8);
    cursor_bytes(body, 16); /* The inode's generation, the protection and the flags. */
    const char *path = cursor_text(body);
    if (!path)
        return NULL;
    if (strcmp(path, "//anon") == 0)
        path = "";
    size_t used = 0;
    struct observation *observation =
        observation_new(OBSERVED_MAP, time_ns, pid, pid, strlen(path) + 1);
    mapping.path = observation_keep(observation, &used, path, strlen(path) + 1);
    observation->mapping = mapping;
    return observation;
}

static struct observation *parse(const struct perf_event_header *header, struct cursor *body,
                                 uint64_t time_ns)
{
    if (header->type == PERF_RECORD_LOST)
        return observation_new(OBSERVED_GAP, time_ns, 0, 0, 0);

    /* The pid is 0 for a process outside our namespace. */
    uint32_t pid = (uint32_t)cursor_little_endian(body, 4);
    uint32_t second_id = (uint32_t)cursor_little_endian(body, 4);
    struct observation *observation = NULL;
    if (!pid)
        return NULL;
    if (header->type == PERF_RECORD_MMAP2)
        return parse_mapping(body, time_ns, pid);
    if (header->type == PERF_RECORD_COMM && second_id == pid) {
        bool is_exec = header->misc & PERF_RECORD_MISC_COMM_EXEC;
        const char *name = cursor_text(body);
        observation =
            observation_new(is_exec ? OBSERVED_EXEC : OBSERVED_RENAME, time_ns, pid, pid, 0);
        snprintf(observation->name, sizeof(observation->name), "%s", name ? name : "");
    } else if ((header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT) &&
               cursor_little_endian(body, 4) == pid) {
        bool is_fork = header->type == PERF_RECORD_FORK;
        observation =
            observation_new(is_fork ? OBSERVED_FORK : OBSERVED_EXIT, time_ns, pid, pid, 0);
        observation->fork.parent_pid = second_id;
    }
    return observation;
}

void perf_lifecycle_visit(void *observations, int cpu, const struct perf_event_header *header,
                          struct cursor *body)
{
    (void)cpu;
    struct cursor trailer = *body;
    cursor_seek(&trailer, body->size - sizeof(uint64_t));
    struct observation *observation = parse(header, body, cursor_little_endian(&trailer, 8));
    if (observation)
        vector_push((observation_list *)observations, observation);
}
