#include "collector/jvm/agent/agent_answers.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"
#include "symbolizer/base/vector.h"

enum { THREAD_LIMIT_COUNT = 1 << 17, TOTAL_LIMIT_BYTES = 128 << 20 };

/* A thread runs none of its own code between a sample and the handler, but it may be preempted. */
#define ANSWER_DELAY_LIMIT_NS (100 * NS_PER_MS)
#define ANSWER_LIFE_NS (3 * NS_PER_SECOND)

static size_t answer_bytes(size_t frame_count)
{
    return sizeof(struct agent_stack) + frame_count * sizeof(struct agent_frame);
}

/* Takes out the answer after `before`, or the first if that is NULL. */
static struct agent_stack *unlink_answer(struct agent_answers *answers,
                                         struct agent_stack_list *list, struct agent_stack *before)
{
    struct agent_stack **link = before ? &before->next : &list->first;
    struct agent_stack *answer = *link;
    *link = answer->next;
    if (list->last == answer)
        list->last = before;
    answers->bytes -= answer_bytes(answer->frame_count);
    return answer;
}

void agent_answers_expire(struct agent_answers *answers, uint64_t now_ns)
{
    if (now_ns - answers->expired_ns < NS_PER_SECOND)
        return;
    answers->expired_ns = now_ns;
    VECTOR(uint32_t) emptied = {0};
    size_t position = 0;
    const void *tid;
    for (struct agent_stack_list *list;
         (list = hash_map_next(&answers->by_tid, &position, &tid));) {
        while (list->first && now_ns - list->first->arrival_ns > ANSWER_LIFE_NS)
            free(unlink_answer(answers, list, NULL));
        if (!list->first)
            vector_push(&emptied, *(const uint32_t *)tid);
    }
    for (size_t i = 0; i < emptied.count; i++)
        hash_map_remove(&answers->by_tid, &emptied.items[i]);
    vector_free(&emptied);
}

void agent_answers_free(struct agent_answers *answers)
{
    agent_answers_expire(answers, UINT64_MAX);
    hash_map_free(&answers->by_tid);
}

void agent_answers_add(struct agent_answers *answers, struct cursor record, uint64_t now_ns)
{
    const uint8_t *header = cursor_bytes(&record, sizeof(struct agent_stack_record));
    size_t frame_count = cursor_left(&record) / sizeof(struct agent_frame);
    if (!header || frame_count > AGENT_DEPTH_LIMIT + 1 || answers->bytes > TOTAL_LIMIT_BYTES ||
        answers->by_tid.count > THREAD_LIMIT_COUNT)
        return;
    struct agent_stack *answer = memory_zeroed(1, answer_bytes(frame_count));
    answer->arrival_ns = now_ns;
    answer->frame_count = frame_count;
    memcpy(&answer->record, header, sizeof(answer->record));
    memcpy(answer->frames, record.start + record.offset, frame_count * sizeof(struct agent_frame));
    struct agent_stack_list *list = hash_map_put(&answers->by_tid, &answer->record.tid, NULL);
    *(list->last ? &list->last->next : &list->first) = answer;
    list->last = answer;
    answers->bytes += answer_bytes(frame_count);
}

struct agent_stack *agent_answers_take(struct agent_answers *answers, uint32_t tid,
                                       const struct snapshot *snapshot)
{
    struct agent_stack_list *list = hash_map_find(&answers->by_tid, &tid);
    if (!list)
        return NULL;
    /* Samples may be asked about slightly out of order, so the latest earlier answers stay. */
    while (list->first && list->first->record.time_ns + ANSWER_DELAY_LIMIT_NS < snapshot->time_ns)
        free(unlink_answer(answers, list, NULL));
    struct agent_stack *before = NULL;
    struct agent_stack *answer = list->first;
    for (; answer && answer->record.time_ns < snapshot->time_ns; answer = answer->next)
        before = answer;
    if (!answer || answer->record.time_ns - snapshot->time_ns > ANSWER_DELAY_LIMIT_NS ||
        answer->record.pc != snapshot->registers.value[REGISTER_PC] ||
        answer->record.sp != snapshot->registers.value[REGISTER_SP])
        return NULL;
    return unlink_answer(answers, list, before);
}
