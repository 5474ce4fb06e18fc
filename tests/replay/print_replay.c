/* print_replay FILE: walks each snapshot of a capture, and prints its Java frames from the root. */
#include "collector/user/message.h"
#include "symbolizer/base/file.h"
#include "symbolizer/unwind/replay_format.h"
#include "tests/replay/replay.h"

#include <fcntl.h>
#include <stdio.h>

enum { DEPTH = 2048 };

static void print_stack(const struct walked_stack *stack)
{
    if (stack->incomplete)
        printf("[incomplete: %s];", cause_words(stack->incomplete));
    if (stack->truncated)
        printf("[truncated];");
    for (size_t i = stack->frames.count; i-- > 0;) {
        const struct walked_frame *frame = &stack->frames.items[i];
        if (frame_kind_is_java(frame->kind))
            printf("%s.%s:%u;", frame->method->class_name, frame->method->name, frame->line);
    }
    putchar('\n');
}

int main(int argc, char **argv)
{
    struct buffer bytes = {0};
    if (argc != 2 || file_read_at(AT_FDCWD, argv[1], REPLAY_BYTES_LIMIT, &bytes)) {
        fputs("usage: print_replay FILE, a readable file of record --capture\n", stderr);
        return 2;
    }
    struct replay *replay;
    struct error error;
    int result = replay_open(bytes.items, bytes.count, &replay, &error);
    buffer_free(&bytes);
    if (result)
        return message_failure(&error);

    struct walked_stack stack = {0};
    for (const struct snapshot *snapshot; (snapshot = replay_next(replay));) {
        unwind(replay_view(replay), snapshot, DEPTH, &stack);
        print_stack(&stack);
    }
    vector_free(&stack.frames);
    replay_free(replay);
    return EXIT_SUCCESS;
}
