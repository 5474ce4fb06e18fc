/* How a frame is spelled. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/profile/profile.h"

/* The one frame that reports show for a sample that has none. */
#define FRAME_NAME_NO_STACK "[no stack]"

struct naming_options {
    /* `_[j]`, `_[i]`, `_[1]`, `_[0]` behind Java frames. Kernel frames end in `_[k]` anyway. */
    bool annotate;
    /* Java classes without their package. */
    bool simple;
    /* Java descriptors and C++ arguments. */
    bool signatures;
    /* libc.so.6`write */
    bool libraries;
    bool dotted;
    /* `Main.run:17`, and the exact address of native code that has no symbol. */
    bool lines;
    /* `worker-1` and `worker-2` both become `[worker-#]`, and processes of one name are one. */
    bool pools;
    /* Threads and processes without their ids, for comparing two runs. */
    bool without_ids;
    /* `--by-tag`: the key whose values are kept apart, or NULL. */
    const char *tag_key;
};

/* Adds the name without its annotation. It is the target's own text, not yet made printable. */
void frame_name_add(struct buffer *out, const struct profile *profile, uint32_t frame,
                    const struct naming_options *options);
/* `_[k]` and the like, or the empty string. */
const char *frame_name_annotation(enum frame_kind kind, const struct naming_options *options);

/* The length of a demangled name without its arguments and what follows them. */
size_t frame_name_length_without_arguments(const char *name);
/* Turns the slashes from `start` on into dots. */
void frame_name_use_dots(struct buffer *name, size_t start);
