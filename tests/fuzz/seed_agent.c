/* Prints a seed for fuzz_agent.c: a record of every kind. */
#include "tests/fuzz/fuzz_agent.h"

#include "jvmagent/protocol.h"

#include <stdio.h>

/* `tail` is a string literal, whose last NUL is left out. */
#define PRINT_RECORD(kind, head, tail) \
    print_record(kind, &(head), sizeof(head), tail, sizeof(tail) - 1)
/* An agent_frame of method 1. */
#define FRAME "\1\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"
/* An agent_scope of it. */
#define SCOPE(offset, depth) "\1\0\0\0\0\0\0\0" offset "\0\0\0\3\0" depth "\0"

static void print_record(uint64_t kind, const void *head, size_t head_bytes, const char *tail,
                         size_t tail_bytes)
{
    uint64_t word = kind << 32 | (head_bytes + tail_bytes);
    fwrite(&word, sizeof(word), 1, stdout);
    fwrite(head, 1, head_bytes, stdout);
    fwrite(tail, 1, tail_bytes, stdout);
    fwrite("\0\0\0\0\0\0\0", 1, -(head_bytes + tail_bytes) % sizeof(word), stdout);
}

int main(void)
{
    const struct agent_shared shared = {.lost = {{1, 4096}, {2, 1000}},
                                        .census = {SEED_TIME_NS, 1, 1}};
    const struct agent_method_record method = {.method = 1, .modifiers = 9};
    const struct agent_code_record code = {1, SEED_CODE_ADDRESS, SEED_CODE_BYTES, 1};
    const struct agent_code_record stub = {1, SEED_CODE_ADDRESS + SEED_CODE_BYTES, 16, 0};
    const struct agent_code_record gone = {40 * SEED_TIME_NS, SEED_CODE_ADDRESS, 0, 1};
    const struct agent_stack_record stack = {SEED_TIME_NS, SEED_CODE_ADDRESS, SEED_STACK_POINTER,
                                             SEED_TID, 0};
    const struct agent_event_record event = {SEED_TIME_NS, 24, 4096, SEED_TID, 0, 0};
    const struct agent_event_record live = {SEED_TIME_NS, 24, 4096, SEED_TID, 0, AGENT_LIVE_SLOTS};

    fwrite(&shared, SEED_HEADER_BYTES, 1, stdout);
    PRINT_RECORD(AGENT_RECORD_METHOD, method,
                 "Lshop/Cart;\0add\0(I)V\0Cart.java\0\0\0\0\0\0\0\0\0\7\0\0\0\0\0\0\0");
    PRINT_RECORD(AGENT_RECORD_COMPILED, code,
                 SCOPE("\10", "\0") SCOPE("\10", "\1") SCOPE("\20", "\1"));
    PRINT_RECORD(AGENT_RECORD_STUB, stub, "arraycopy\0");
    PRINT_RECORD(AGENT_RECORD_STACK, stack, FRAME FRAME);
    PRINT_RECORD(AGENT_RECORD_ALLOCATION, event, "[[I\0main\0" FRAME);
    PRINT_RECORD(AGENT_RECORD_ALLOCATION, live, "[J\0main\0" FRAME);
    PRINT_RECORD(AGENT_RECORD_MONITOR, event, "Lshop/Cart;\0main\0" FRAME);
    PRINT_RECORD(AGENT_RECORD_UNLOADED, gone, "");
    print_record(AGENT_RECORD_METHODS_FORGOTTEN, "", 0, "", 0);
    return ferror(stdout);
}
