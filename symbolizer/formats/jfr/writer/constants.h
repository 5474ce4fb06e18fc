/* The constants of the chunk being written. Asking for a key adds that constant, and those that it
 * refers to, unless the chunk has it. A key means the same in every chunk, because the JDK's reader
 * carries constants over from one to the next. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/profile/profile.h"

struct jfr_constants;

struct jfr_constants *jfr_constants_new(const struct profile *profile);
void jfr_constants_free(struct jfr_constants *constants);

uint64_t jfr_thread_key(struct jfr_constants *constants, uint32_t id);
/* Of the process's thread with this name. If it has none or several, of one with only that name. */
uint64_t jfr_named_thread_key(struct jfr_constants *constants, uint32_t process, const char *name);
uint64_t jfr_stack_key(struct jfr_constants *constants, uint32_t stack);
/* Of the frames that `stack` has beyond `root`, which must always be the same for one stack. */
uint64_t jfr_stack_part_key(struct jfr_constants *constants, uint32_t stack, uint32_t root);
/* Of a FRAME_CLASS frame. */
uint64_t jfr_class_key(struct jfr_constants *constants, uint32_t frame);
/* `name` has slashes. */
uint64_t jfr_named_class_key(struct jfr_constants *constants, const char *name);
/* Of a jdk.types.Symbol; 0, which is null, for the empty text. */
uint64_t jfr_text_key(struct jfr_constants *constants, const char *text);

/* Every chunk has all states. That of a CPU sample must be STATE_DEFAULT for jfrconv, and
 * STATE_RUNNABLE for VisualVM. jfrconv and grafana/jfr-parser look its key up in the pool of
 * jdk.types.ThreadState, whatever the field's type; other readers follow the metadata. So the field
 * has a type of ours, and this key is in both pools. It is 0, as grafana/jfr-parser takes any field
 * of a type that it does not expect to be. */
enum { JFR_CPU_STATE_KEY = 0 };
static inline uint64_t jfr_state_key(enum thread_state state)
{
    return (uint64_t)state + 1;
}

size_t jfr_constants_size(const struct jfr_constants *constants);
/* Adds them all to `out` as a checkpoint record, and starts afresh for the next chunk. */
void jfr_constants_move(struct jfr_constants *constants, uint64_t ticks, struct buffer *out);
