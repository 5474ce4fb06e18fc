/* What the signal handler must know of HotSpot's frames on x86-64. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct interrupted {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
    uintptr_t rcx;
};

struct interrupted frame_interrupted(const void *signal_context);

/* Whether the frame pointer leads to a whole frame of the method that the interpreter is running.
 * While a method is entered or left, it leads to some caller's, or nowhere. */
bool frame_is_whole_interpreted(const struct interrupted *at, uintptr_t stack_base);
/* Whether compiled code at `pc` has given up its frame, and is about to return. */
bool frame_is_dismantled(uintptr_t pc);
/* Whether compiled code has moved the stack pointer below its frame, as String.indexOf does. It
 * keeps the true one in `rcx`, and then on top of the stack. */
bool frame_is_extended(const struct interrupted *at);
