/* What the agent's signal handler must know of HotSpot's frames. Each CPU implements this in its
 * agent/ folder, which is not linked into the program. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct interrupted {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
    /* One more register, of the CPU's choice. */
    uintptr_t other;
};

struct interrupted frame_interrupted(const void *signal_context);

/* Whether the frame pointer leads to a whole frame of the method that the interpreter is running.
 * While a method is entered or left, it leads to some caller's, or nowhere. */
bool frame_is_whole_interpreted(const struct interrupted *at, uintptr_t stack_base);
/* Whether the stack pointer is at the top of the compiled method's frame. It is lower while slow
 * paths and intrinsics have pushed something, and higher once the method has begun to return. */
bool frame_is_whole_compiled(const struct interrupted *at);
