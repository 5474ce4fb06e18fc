#include "collector/jvm/agent/agent_reader.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"

/* One drain copies at most this many times the ring's size of events. */
enum { MOST_RINGS_OF_EVENTS = 2 };

#define DRAIN_LIMIT_NS (20 * NS_PER_MS)
/* Far above any true weight or count, and far below overflowing a sum. */
#define NUMBER_LIMIT (UINT64_C(1) << 48)

/* By the negated `result` of a stack record. */
static const enum cause failure_causes[] = {
    [1] = CAUSE_CLASS_EVENTS_OFF,
    [2] = CAUSE_IN_COLLECTION,
    [3] = CAUSE_UNKNOWN_NATIVE_FRAME,
    [4] = CAUSE_UNWALKABLE_NATIVE_FRAME,
    [5] = CAUSE_UNKNOWN_JAVA_FRAME,
    [6] = CAUSE_UNWALKABLE_JAVA_FRAME,
    [7] = CAUSE_UNKNOWN_THREAD_STATE,
    [8] = CAUSE_THREAD_EXITING,
    [9] = CAUSE_DEOPTIMISING,
    [10] = CAUSE_AT_SAFEPOINT,
    [-AGENT_STACK_IN_VM] = CAUSE_IN_JVM,
    [-AGENT_STACK_IN_STUB] = CAUSE_IN_STUB,
    [-AGENT_STACK_PARTIAL_FRAME] = CAUSE_PARTIAL_FRAME,
    [-AGENT_STACK_NO_BUFFER] = CAUSE_AGENT_BUSY,
};

struct agent_reader *agent_reader_new(struct agent_ring *ring, uint32_t max_depth)
{
    struct agent_reader *reader = memory_zeroed(1, sizeof(*reader));
    reader->ring = ring;
    reader->max_depth = max_depth;
    reader->methods = agent_methods_new();
    reader->code = code_map_new(reader->methods);
    reader->answers = AGENT_ANSWERS_EMPTY;
    reader->live = LIVE_OBJECTS_EMPTY;
    reader->start_ns = reader->now_ns = reader->pace.window_ns = clock_monotonic_ns();
    return reader;
}

void agent_reader_free(struct agent_reader *reader)
{
    if (!reader)
        return;
    agent_answers_free(&reader->answers);
    live_objects_free(&reader->live);
    code_map_free(reader->code);
    agent_methods_free(reader->methods);
    buffer_free(&reader->record);
    buffer_free(&reader->events);
    buffer_free(&reader->event_texts);
    vector_free(&reader->event_stack.frames);
    free(reader);
}

static void queue_event(struct agent_reader *reader, enum agent_record_kind kind,
                        const struct buffer *record)
{
    buffer_add_u8(&reader->events, (uint8_t)kind);
    buffer_add_varint(&reader->events, record->count);
    buffer_add(&reader->events, record->items, record->count);
}

static void queue_allocation(void *reader, const struct buffer *record)
{
    queue_event(reader, AGENT_RECORD_ALLOCATION, record);
}

struct live_verdict agent_reader_release_live(struct agent_reader *reader)
{
    return live_objects_release(&reader->live, reader->ring, queue_allocation, reader);
}

static void take_record(struct agent_reader *reader, enum agent_record_kind kind)
{
    struct cursor record = cursor_over(reader->record.items, reader->record.count);
    switch (kind) {
    case AGENT_RECORD_STACK:
        agent_answers_add(&reader->answers, record, reader->now_ns);
        break;
    case AGENT_RECORD_METHOD:
        agent_methods_add(reader->methods, record);
        break;
    case AGENT_RECORD_METHODS_FORGOTTEN:
        code_map_keep_methods(reader->code);
        live_objects_keep_methods(&reader->live, reader->methods);
        agent_methods_age(reader->methods);
        break;
    case AGENT_RECORD_COMPILED:
        code_map_add_compiled(reader->code, record);
        break;
    case AGENT_RECORD_STUB:
        code_map_add_stub(reader->code, record);
        break;
    case AGENT_RECORD_UNLOADED:
        code_map_add_unloaded(reader->code, record);
        break;
    case AGENT_RECORD_MONITOR:
        monitor_pace_count(&reader->pace, record);
        queue_event(reader, kind, &reader->record);
        break;
    default:
        if (!live_objects_add(&reader->live, reader->ring, &reader->record))
            queue_event(reader, kind, &reader->record);
    }
}

/* CPU time decides, or being preempted would leave answers unread. It takes a system call, so it
 * counts only from `start_ns` on, which most drains never reach. */
static bool has_time_left(const struct agent_reader *reader, uint64_t start_ns,
                          uint64_t *cpu_end_ns)
{
    if (reader->now_ns < start_ns)
        return true;
    uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    *cpu_end_ns = *cpu_end_ns ?: cpu_ns + DRAIN_LIMIT_NS;
    return cpu_ns < *cpu_end_ns;
}

int agent_reader_drain(struct agent_reader *reader)
{
    reader->now_ns = clock_monotonic_ns();
    uint64_t long_ns = reader->now_ns + DRAIN_LIMIT_NS / 4, cpu_end_ns = 0;
    reader->losses_reported = 0;
    agent_answers_expire(&reader->answers, reader->now_ns);
    if (agent_ring_take_loss(reader->ring, AGENT_LOSS_CODE).count)
        code_map_forget_methods(reader->code);
    if (reader->events_taken_bytes == reader->events.count)
        reader->events_taken_bytes = reader->events.count = 0;

    while (has_time_left(reader, long_ns, &cpu_end_ns) &&
           reader->events.count < MOST_RINGS_OF_EVENTS * reader->ring->capacity) {
        int kind = agent_ring_read(reader->ring, &reader->record);
        if (kind == 0)
            monitor_pace_adapt(&reader->pace, reader->ring->shared, reader->now_ns);
        if (kind <= 0)
            return kind < 0 ? kind : 1;
        take_record(reader, kind);
        reader->now_ns = clock_monotonic_ns();
    }
    return 0;
}

/* Stops at a method without a name, since the frames beyond it would get a wrong callee. */
static void add_frames(const struct agent_reader *reader, struct cursor frames,
                       struct walked_stack *stack)
{
    for (size_t depth = 0; cursor_left(&frames) >= sizeof(struct agent_frame); depth++) {
        uint64_t method = cursor_little_endian(&frames, 8);
        int64_t bytecode_index = (int64_t)cursor_little_endian(&frames, 8);
        if (depth == reader->max_depth) {
            stack->truncated = true;
            return;
        }
        if (!agent_methods_add_frame(reader->methods, method, bytecode_index, FRAME_JAVA, stack)) {
            stack->incomplete = CAUSE_UNNAMED_METHOD;
            return;
        }
    }
}

enum agent_answer agent_reader_take_stack(struct agent_reader *reader,
                                          const struct snapshot *snapshot, uint32_t inner_tid,
                                          struct walked_stack *stack)
{
    walked_stack_clear(stack);
    struct agent_stack *answer = agent_answers_take(&reader->answers, inner_tid, snapshot);
    if (!answer)
        return AGENT_NO_ANSWER;
    uint32_t failure = 0U - (uint32_t)answer->record.result;
    if (failure)
        stack->incomplete =
            failure < ARRAY_COUNT(failure_causes) ? failure_causes[failure] : CAUSE_UNKNOWN_FAILURE;
    else
        add_frames(reader,
                   cursor_over(answer->frames, answer->frame_count * sizeof(struct agent_frame)),
                   stack);
    free(answer);
    if (!stack->incomplete)
        return AGENT_ANSWERED;
    stack->frames.count = 0;
    return AGENT_FAILED;
}

static uint64_t clamp(uint64_t value, uint64_t least, uint64_t most)
{
    return value < least ? least : value > most ? most : value;
}

static bool read_event(struct agent_reader *reader, struct cursor record, struct agent_event *event)
{
    event->time_ns = clamp(cursor_little_endian(&record, 8), reader->start_ns, reader->now_ns);
    event->observed = clamp(cursor_little_endian(&record, 8), 0, NUMBER_LIMIT);
    event->weight = clamp(cursor_little_endian(&record, 8), 0, NUMBER_LIMIT);
    event->inner_tid = (uint32_t)cursor_little_endian(&record, 4);
    event->skipped = (uint32_t)cursor_little_endian(&record, 4);
    cursor_seek(&record, sizeof(struct agent_event_record));
    const char *signature = cursor_text(&record);
    const char *thread_name = cursor_text(&record);
    if (record.failed)
        return false;

    struct buffer *texts = &reader->event_texts;
    texts->count = 0;
    agent_add_class_name(texts, signature);
    size_t name_offset = texts->count;
    agent_add_text(texts, thread_name);
    event->class_name = (const char *)texts->items;
    event->thread_name = (const char *)texts->items + name_offset;

    walked_stack_clear(&reader->event_stack);
    add_frames(reader, record, &reader->event_stack);
    event->stack = &reader->event_stack;
    return true;
}

static bool report_loss(struct agent_reader *reader, enum agent_loss loss,
                        enum agent_event_kind kind, struct agent_event *event)
{
    struct agent_lost lost = agent_ring_take_loss(reader->ring, loss);
    *event = (struct agent_event){.kind = kind,
                                  .time_ns = reader->now_ns,
                                  .thread_name = "",
                                  .class_name = "",
                                  .weight = clamp(lost.weight, 0, NUMBER_LIMIT),
                                  .lost_count = clamp(lost.count, 0, NUMBER_LIMIT)};
    return lost.count > 0;
}

bool agent_reader_next_event(struct agent_reader *reader, struct agent_event *event)
{
    struct cursor events = cursor_over(reader->events.items, reader->events.count);
    cursor_seek(&events, reader->events_taken_bytes);
    while (cursor_left(&events)) {
        bool is_monitor = cursor_u8(&events) == AGENT_RECORD_MONITOR;
        struct cursor record = cursor_slice(&events, cursor_varint(&events));
        reader->events_taken_bytes = events.offset;
        *event = (struct agent_event){.kind = is_monitor ? AGENT_EVENT_MONITOR : AGENT_EVENT_ALLOC};
        if (read_event(reader, record, event))
            return true;
    }
    /* Once a drain, or a target that keeps counting could keep the caller here. */
    while (reader->losses_reported < 2) {
        bool is_monitor = reader->losses_reported++;
        if (report_loss(reader, is_monitor ? AGENT_LOSS_MONITOR : AGENT_LOSS_ALLOCATION,
                        is_monitor ? AGENT_EVENT_MONITOR : AGENT_EVENT_ALLOC, event))
            return true;
    }
    return false;
}
