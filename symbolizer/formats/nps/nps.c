/* All is as Java's DataOutput writes it:
 *
 *     | magic | version | kind | two sizes | snapshot, deflated | settings | comment |
 *     snapshot: | times | methods | threads, each with its nodes |
 *     node:     | method | hits | total | self | the same for CPU time | children's offsets | */
#include "symbolizer/formats/nps/nps.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/formats/nps/nps_trees.h"
#include "symbolizer/profile/known_events.h"
#include "symbolizer/report/doubts.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

enum {
    MAJOR_VERSION = 1,
    MINOR_VERSION = 2,
    KIND_CPU = 1,
    SNAPSHOT_VERSION = 1,
    /* A node has its method in two bytes, and each time in five. */
    METHOD_LIMIT = 65535,
    TIME_BYTES = 5,
    /* Beyond this size of a thread's nodes, an offset has four bytes. */
    SHORT_OFFSETS_LIMIT = 0xffffff,
    TEXT_LIMIT_BYTES = 65535,
    SNAPSHOT_LIMIT_BYTES = 2000 << 20,
};

/* By these, VisualVM takes it for a sampler's snapshot, and counts hits rather than calls. */
static const char settings[] = "profiler.settings.settings.name=asprof-sys\n"
                               "profiler.settings.profiling.type=64\n"
                               "profiler.settings.cpu.profiling.type=2\n";

struct writer {
    const struct report *report;
    struct nps_trees trees;
    /* The event has threads in any state, so each node also says how long they ran. */
    bool has_cpu_time;
    struct buffer snapshot;
};

static void put_big_endian(uint8_t *bytes, uint64_t value, size_t size)
{
    for (; size-- > 0; value >>= 8)
        bytes[size] = (uint8_t)value;
}

/* In Java's modified UTF-8, where a character beyond 16 bits is two surrogates. Long text is cut.
 */
static void add_text(struct buffer *out, const char *text, size_t length)
{
    size_t start = out->count + 2;
    buffer_extend(out, 2);
    for (const char *end = text + length;
         text < end && out->count - start + 6 <= TEXT_LIMIT_BYTES;) {
        uint32_t character = text_next_character(&text, end);
        if (character < 0x10000) {
            text_add_character(out, character);
            continue;
        }
        const uint32_t halves[] = {0xd800 + ((character - 0x10000) >> 10),
                                   0xdc00 + (character & 0x3ff)};
        for (size_t i = 0; i < ARRAY_COUNT(halves); i++)
            buffer_add(out,
                       (uint8_t[]){0xed, 0x80 | (halves[i] >> 6 & 0x3f), 0x80 | (halves[i] & 0x3f)},
                       3);
    }
    put_big_endian(out->items + start - 2, out->count - start, 2);
}

/* A class, a name and a descriptor. VisualVM shows the class alone if the name is empty. */
static void add_method(struct buffer *out, const char *text, bool is_java)
{
    size_t length = is_java ? strcspn(text, "(") : strlen(text);
    const char *dot = is_java ? memrchr(text, '.', length) : NULL;
    const char *name = dot ? dot + 1 : text + length;
    add_text(out, text, dot ? (size_t)(dot - text) : length);
    add_text(out, name, (size_t)(text + length - name));
    add_text(out, text + length, strlen(text + length));
}

static size_t node_bytes(const struct writer *writer)
{
    return 2 + 4 + (writer->has_cpu_time ? 4 : 2) * TIME_BYTES + 2;
}

static size_t tree_bytes(const struct writer *writer, const struct nps_thread *thread,
                         size_t offset_bytes)
{
    return thread->nodes.count * (node_bytes(writer) + offset_bytes) - offset_bytes;
}

static void add_nodes(struct writer *writer, const struct nps_thread *thread)
{
    struct buffer *out = &writer->snapshot;
    size_t offset_bytes = tree_bytes(writer, thread, 3) > SHORT_OFFSETS_LIMIT ? 4 : 3;
    buffer_add_big_endian(out, tree_bytes(writer, thread, offset_bytes), 4);
    size_t start = out->count;
    /* Where each node's next child is to be entered. */
    size_t *next_slots = memory_zeroed(thread->nodes.count, sizeof(*next_slots));
    for (size_t i = 0; i < thread->nodes.count; i++) {
        const struct nps_node *node = &thread->nodes.items[i];
        if (i > 0) {
            put_big_endian(out->items + next_slots[node->parent], out->count - start, offset_bytes);
            next_slots[node->parent] += offset_bytes;
        }
        buffer_add_big_endian(out, node->method, 2);
        buffer_add_big_endian(out, node->total.hits, 4);
        const uint64_t times[] = {node->total.time_us, node->self.time_us, node->total.cpu_time_us,
                                  node->self.cpu_time_us};
        for (size_t j = 0; j < (writer->has_cpu_time ? 4U : 2U); j++)
            buffer_add_big_endian(out, times[j], TIME_BYTES);
        buffer_add_big_endian(out, node->child_count, 2);
        next_slots[i] = out->count;
        buffer_extend(out, node->child_count * offset_bytes);
    }
    free(next_slots);
}

/* `main tid=4712`, with `, app.Main pid=4711` if there are several processes. */
static void add_thread_name(struct writer *writer, const struct nps_thread *thread)
{
    struct buffer name = {0};
    const uint32_t labels[] = {thread->name, thread->process};
    for (size_t i = 0; i < ARRAY_COUNT(labels); i++) {
        const char *label = report_name(writer->report, labels[i]);
        if (*label)
            buffer_format(&name, "%s%.*s", name.count ? ", " : "", (int)strlen(label) - 2,
                          label + 1);
    }
    if (!name.count)
        buffer_add_text(&name, "all threads");
    add_text(&writer->snapshot, buffer_text(&name), name.count);
    buffer_free(&name);
}

static void add_thread(struct writer *writer, size_t index)
{
    struct buffer *out = &writer->snapshot;
    const struct nps_thread *thread = &writer->trees.threads.items[index];
    struct nps_amounts total = thread->nodes.items[0].total;
    uint64_t cpu_time_us = writer->has_cpu_time ? total.cpu_time_us : 0;
    buffer_add_big_endian(out, index + 1, 4);
    add_thread_name(writer, thread);
    buffer_add_u8(out, writer->has_cpu_time);
    add_nodes(writer, thread);
    buffer_add_big_endian(out, node_bytes(writer), 4);
    /* Both times: gross, what instrumentation took, the rest, and net. Then the hits. */
    const uint64_t sums[] = {total.time_us, cpu_time_us,   0,           0,         total.time_us,
                             cpu_time_us,   total.time_us, cpu_time_us, total.hits};
    for (size_t i = 0; i < ARRAY_COUNT(sums); i++)
        buffer_add_big_endian(out, sums[i], 8);
    buffer_add_u8(out, writer->has_cpu_time);
}

static void add_snapshot(struct writer *writer)
{
    struct buffer *out = &writer->snapshot;
    const struct nps_trees *trees = &writer->trees;
    const struct selection *selection = writer->report->source.selection;
    buffer_add_big_endian(out, SNAPSHOT_VERSION, 4);
    buffer_add_big_endian(out, selection->start_ns / NS_PER_MS, 8);
    buffer_add_big_endian(out, selection->end_ns / NS_PER_MS, 8);
    buffer_add_u8(out, writer->has_cpu_time);
    buffer_add_big_endian(out, trees->methods.count, 4);
    add_method(out, "Thread", false);
    for (size_t i = 1; i < trees->methods.count; i++)
        add_method(out, report_name(writer->report, trees->methods.items[i].name),
                   trees->methods.items[i].is_java);
    buffer_add_big_endian(out, trees->threads.count, 4);
    for (size_t i = 0; i < trees->threads.count; i++)
        add_thread(writer, i);
}

static void add_comment(const struct report *report, struct buffer *out)
{
    struct buffer comment = {0}, doubts = {0};
    buffer_format(&comment, "%s%sEvent %s.", report->options->title ?: "",
                  report->options->title ? "\n" : "", report_event(&report->source)->title);
    if (report_lacks_weights(report))
        buffer_add_text(&comment, " The input has only counts, so each shows as 1 ms.");
    doubts_add_summary(&doubts, report, &report->source);
    if (doubts.count)
        buffer_format(&comment, "\n%s", buffer_text(&doubts));
    add_text(out, buffer_text(&comment), comment.count);
    buffer_free(&comment);
    buffer_free(&doubts);
}

static void write_file(const struct writer *writer, FILE *out)
{
    uLongf size = compressBound(writer->snapshot.count);
    uint8_t *deflated = memory_resize(NULL, size, 1);
    if (compress(deflated, &size, writer->snapshot.items, writer->snapshot.count) != Z_OK)
        memory_run_out();
    struct buffer head = {0}, tail = {0};
    buffer_add_text(&head, "nBpRoFiLeR");
    buffer_add_u8(&head, MAJOR_VERSION);
    buffer_add_u8(&head, MINOR_VERSION);
    buffer_add_big_endian(&head, KIND_CPU, 4);
    buffer_add_big_endian(&head, size, 4);
    buffer_add_big_endian(&head, writer->snapshot.count, 4);
    buffer_add_big_endian(&tail, strlen(settings), 4);
    buffer_add_text(&tail, settings);
    add_comment(writer->report, &tail);
    fwrite(head.items, 1, head.count, out);
    fwrite(deflated, 1, size, out);
    fwrite(tail.items, 1, tail.count, out);
    buffer_free(&head);
    buffer_free(&tail);
    free(deflated);
}

static int refuse_size(const char *limit, struct error *error)
{
    return error_set(
        error, -EFBIG,
        "a VisualVM snapshot holds at most %s; select less, as with -p or --to, or use "
        "-o jfr",
        limit);
}

static int check_limits(const struct nps_trees *trees, struct error *error)
{
    if (trees->methods.count - 1 > METHOD_LIMIT)
        return refuse_size("65,535 methods", error);
    for (size_t i = 0; i < trees->threads.count; i++) {
        struct nps_amounts total = trees->threads.items[i].nodes.items[0].total;
        if (total.time_us >> 8 * TIME_BYTES || total.hits > INT32_MAX)
            return refuse_size("12 days and 2 billion samples in a thread", error);
    }
    return 0;
}

int nps_write(const struct report *report, FILE *out, struct error *error)
{
    const struct selection_event *event = report_event(&report->source);
    if (event->unit != WEIGHT_NANOSECONDS)
        return error_set(
            error, -EINVAL,
            "a VisualVM snapshot shows times, and the event %s has none; use -o jfr or "
            "-o flamegraph",
            event->name);
    struct writer writer = {report, .has_cpu_time = known_event_find(event->name)->has_states};
    int result = nps_trees_build(report, &writer.trees, error);
    /* An input may not tell the threads' states. */
    uint64_t cpu_time_us = 0;
    for (size_t i = 0; !result && i < writer.trees.threads.count; i++)
        cpu_time_us += writer.trees.threads.items[i].nodes.items[0].total.cpu_time_us;
    writer.has_cpu_time &= cpu_time_us > 0;
    if (!result)
        result = check_limits(&writer.trees, error);
    if (!result)
        add_snapshot(&writer);
    if (!result && writer.snapshot.count > SNAPSHOT_LIMIT_BYTES)
        result = refuse_size("2,000 MB", error);
    if (!result)
        write_file(&writer, out);
    nps_trees_free(&writer.trees);
    buffer_free(&writer.snapshot);
    return result;
}
