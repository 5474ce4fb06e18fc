/* The methods that an agent has named, as its records give them: see `agent_method_id`. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/base/cursor.h"
#include "symbolizer/profile/walked_stack.h"

struct agent_methods;

struct agent_methods *agent_methods_new(void);
void agent_methods_free(struct agent_methods *methods);

/* Takes an AGENT_RECORD_METHOD. */
void agent_methods_add(struct agent_methods *methods, struct cursor record);
/* Appends a frame, with its line unless that is of another version of the class. False if the
 * method is unknown. */
bool agent_methods_add_frame(const struct agent_methods *methods, uint64_t id,
                             int64_t bytecode_index, enum frame_kind kind,
                             struct walked_stack *stack);
/* The name of its class if it is a native method; else NULL. */
const char *agent_methods_native_class(const struct agent_methods *methods, uint64_t id);
/* Whether the agent had named the method by that time, and as HotSpot's Method at `address` if it
 * can tell. */
bool agent_methods_knew(const struct agent_methods *methods, uint64_t id, uint64_t address,
                        uint64_t time_ns);

/* Drops the methods that were neither added nor kept since the last call. */
void agent_methods_age(struct agent_methods *methods);
void agent_methods_keep(struct agent_methods *methods, uint64_t id);

/* Appends the JVM's modified UTF-8, cut to a sane length, as valid UTF-8 with a NUL. */
void agent_add_text(struct buffer *out, const char *text);
/* The same for a type's signature: `[[Ljava/lang/String;` gives `java/lang/String[][]`. */
void agent_add_class_name(struct buffer *out, const char *signature);
