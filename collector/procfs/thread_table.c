#include "collector/procfs/thread_table.h"

#include "collector/procfs/proc_files.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/thread_map.h"
#include "symbolizer/base/units.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_AGE_NS (100 * NS_PER_MS)

struct thread_table {
    pid_t pid;
    struct thread_map facts;
    struct thread_map outer_tids;
    /* Whether the process is known to number its threads as we do. */
    bool shares_namespace;
    uint64_t listed_ns;
};

struct thread_table *thread_table_new(pid_t pid)
{
    struct thread_table *table = memory_zeroed(1, sizeof(*table));
    table->pid = pid;
    table->facts = thread_map_make(sizeof(struct thread_facts), NULL);
    table->outer_tids = thread_map_make(sizeof(uint32_t), NULL);
    return table;
}

void thread_table_free(struct thread_table *table)
{
    if (!table)
        return;
    thread_map_free(&table->facts);
    thread_map_free(&table->outer_tids);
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
}

static void note_outer_tid(struct thread_table *table, const struct thread_facts *facts,
                           uint32_t tid, uint64_t now_ns)
{
    if (facts->inner_tid)
        *(uint32_t *)thread_map_put(&table->outer_tids, facts->inner_tid, now_ns) = tid;
}

const struct thread_facts *thread_table_find(struct thread_table *table, uint32_t tid,
                                             uint64_t now_ns)
{
    struct thread_facts *facts = thread_map_put(&table->facts, tid, now_ns);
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
    if (!table->shares_namespace)
        note_outer_tid(table, facts, tid, now_ns);
    facts->read_ns = now_ns;
    buffer_free(&text);
    return facts;
}

static void list_outer_tids(struct thread_table *table, uint64_t now_ns)
{
    pid_list tids = {0};
    proc_list_threads(table->pid, &tids);
    for (size_t i = 0; i < tids.count && !table->shares_namespace; i++) {
        uint32_t tid = (uint32_t)tids.items[i];
        const struct thread_facts *facts = thread_map_put(&table->facts, tid, now_ns);
        if (facts->read_ns)
            note_outer_tid(table, facts, tid, now_ns);
        else
            thread_table_find(table, tid, now_ns);
    }
    vector_free(&tids);
    table->listed_ns = now_ns;
}

uint32_t thread_table_outer_tid(struct thread_table *table, uint32_t inner_tid, uint64_t now_ns)
{
    if (!table->shares_namespace && !thread_map_find(&table->outer_tids, inner_tid) &&
        table->listed_ns != now_ns)
        list_outer_tids(table, now_ns);
    const uint32_t *tid = thread_map_find(&table->outer_tids, inner_tid);
    return table->shares_namespace ? inner_tid : tid ? *tid : 0;
}

uint64_t thread_table_count_switches(const struct thread_table *table, uint32_t tid)
{
    static const char key[] = "voluntary_ctxt_switches:";
    struct buffer text = {0};
    uint64_t count = 0;
    /* A second line has the nonvoluntary ones. */
    for (const char *next = read_task_file(table, tid, "status", &text);
         (next = strstr(next, key));) {
        next += strlen(key);
        count += strtoull(next, NULL, 10);
    }
    buffer_free(&text);
    return count;
}
