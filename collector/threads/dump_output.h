/* A thread dump for people, and for programs. docs/reference/threads.md describes both. */
#pragma once

#include "collector/threads/thread_dump.h"

void dump_add_text(const struct thread_dump *dump, struct buffer *out);
void dump_add_json(const struct thread_dump *dump, struct buffer *out);
