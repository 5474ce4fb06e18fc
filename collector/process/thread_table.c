#include "collector/process/thread_table.h"

#include "collector/process/targets.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_AGE_NS (100 * NS_PER_MS)

enum { MOST_THREADS = 65536 };

struct thread_table {
    pid_t pid;
    struct hash_map facts;
    struct hash_map outer_tids;
    /* Whether the process is known to number its threads as we do. */
    bool shares_namespace;
    uint64_t listed_ns;
};

struct thread_table *thread_table_new(pid_t pid)
{
    struct thread_table *table = memory_zeroed(1, sizeof(*table));
    table->pid = pid;
    table->facts = HASH_MAP_OF(uint32_t, struct thread_facts);
    table->outer_tids = HASH_MAP_OF(uint32_t, uint32_t);
    return table;
}

void thread_table_free(struct thread_table *table)
{
    if (!table)
        return;
    hash_map_free(&table->facts);
    hash_map_free(&table->outer_tids);
    free(table);
}

static const char *read_task_file(const struct thread_table *table, uint32_t tid, const char *name,
                                  struct buffer *text)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/task/%u/%s", table->pid, tid, name);
    text->count = 0;
    file_read_at(AT_FDCWD, path, 1 << 20, text);
    return buffer_text(text);
}

static void read_inner_tid(struct thread_table *table, uint32_t tid, struct thread_facts *facts,
                           struct buffer *text)
{
    const char *ids = strstr(read_task_file(table, tid, "status", text), "\nNSpid:");
    if (!ids)
        return;
    int levels = 0;
    for (char *next = strchr(ids, ':') + 1; *next == '\t'; levels++)
        facts->inner_tid = (uint32_t)strtoul(next, &next, 10);
    table->shares_namespace = levels == 1;
    *(uint32_t *)hash_map_put(&table->outer_tids, &facts->inner_tid, NULL) = tid;
}

const struct thread_facts *thread_table_find(struct thread_table *table, uint32_t tid,
                                             uint64_t now_ns)
{
    if (table->facts.count >= MOST_THREADS) {
        hash_map_free(&table->facts);
        hash_map_free(&table->outer_tids);
    }
    struct thread_facts *facts = hash_map_put(&table->facts, &tid, NULL);
    if (facts->read_ns && now_ns < facts->read_ns + LONGEST_AGE_NS)
        return facts;
    struct buffer text = {0};
    const char *name = read_task_file(table, tid, "comm", &text);
    if (text.count)
        snprintf(facts->name, sizeof(facts->name), "%.*s", (int)text.count - 1, name);
    if (table->shares_namespace)
        facts->inner_tid = tid;
    else if (!facts->inner_tid)
        read_inner_tid(table, tid, facts, &text);
    facts->read_ns = now_ns;
    buffer_free(&text);
    return facts;
}

uint32_t thread_table_outer_tid(struct thread_table *table, uint32_t inner_tid, uint64_t now_ns)
{
    if (!table->shares_namespace && !hash_map_find(&table->outer_tids, &inner_tid) &&
        table->listed_ns != now_ns) {
        pid_list tids = {0};
        targets_list_threads(table->pid, &tids);
        for (size_t i = 0; i < tids.count && !table->shares_namespace; i++) {
            if (!hash_map_find(&table->facts, &tids.items[i]))
                thread_table_find(table, (uint32_t)tids.items[i], now_ns);
        }
        vector_free(&tids);
        table->listed_ns = now_ns;
    }
    const uint32_t *tid = hash_map_find(&table->outer_tids, &inner_tid);
    return table->shares_namespace ? inner_tid : tid ? *tid : 0;
}
