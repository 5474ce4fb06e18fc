/* The memory that an agent shares. The input is its header, then its ring. */
#include "tests/fuzz/fuzz_agent.h"
#include "tests/fuzz/fuzz.h"

#include "collector/jvm/agent/agent_reader.h"
#include "symbolizer/base/memory.h"

enum { RING_BYTES = 8192, MAX_DEPTH = 4 };

static void ask_about_everything(struct agent_reader *reader)
{
    struct walked_stack stack = {0};
    struct buffer text = {0};
    struct snapshot snapshot = {.time_ns = SEED_TIME_NS};
    snapshot.registers.value[REGISTER_PC] = SEED_CODE_ADDRESS;
    snapshot.registers.value[REGISTER_SP] = SEED_STACK_POINTER;
    while (agent_reader_take_stack(reader, &snapshot, SEED_TID, &stack) != AGENT_NO_ANSWER)
        fuzz_check_walked_stack(&stack);
    for (uint64_t offset = 0; offset < 2 * SEED_CODE_BYTES; offset += 8) {
        walked_stack_clear(&stack);
        code_map_find(reader->code, SEED_CODE_ADDRESS + offset, SEED_TIME_NS * offset, &stack);
        fuzz_check_walked_stack(&stack);
    }
    agent_reader_release_live(reader);
    for (struct agent_event event; agent_reader_next_event(reader, &event);) {
        if (!event.stack)
            continue;
        fuzz_check_walked_stack(event.stack);
        buffer_format(&text, "%s %s", event.thread_name, event.class_name);
    }
    code_map_write_perf(reader->code, &text);
    buffer_free(&text);
    vector_free(&stack.frames);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size < SEED_HEADER_BYTES || size > SEED_HEADER_BYTES + RING_BYTES)
        return 0;
    uint8_t *memory = memory_zeroed(1, AGENT_RING_OFFSET + RING_BYTES);
    memcpy(memory, bytes, SEED_HEADER_BYTES);
    /* The records start just before the ring's end, so that they wrap around. */
    struct agent_ring ring = {.shared = (struct agent_shared *)memory,
                              .capacity = RING_BYTES,
                              .read_bytes = RING_BYTES - 24};
    for (size_t i = 0; i < size - SEED_HEADER_BYTES; i++)
        memory[AGENT_RING_OFFSET + (ring.read_bytes + i) % RING_BYTES] =
            bytes[SEED_HEADER_BYTES + i];
    ring.shared->live_tags[0] = 1;
    struct agent_reader *reader = agent_reader_new(&ring, MAX_DEPTH);
    while (agent_reader_drain(reader) == 0)
        continue;
    ask_about_everything(reader);
    agent_reader_free(reader);
    free(memory);
    return 0;
}
