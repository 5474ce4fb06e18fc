/* The names under which reports show frames, threads and processes.
 *
 * A name is an id in a string table of the caller's, which several profiles may share: equal ids
 * mean equal text. It is valid UTF-8 on one line, with no control characters, but may hold `;`,
 * quotes and markup: each format escapes those in its own way. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/profile/profile.h"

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
    /* `Main.run:17` */
    bool lines;
    /* `worker-1` and `worker-2` both become `[worker-#]`. */
    bool pools;
    /* Without `_[k]`, for formats that keep a frame's kind apart from its name. */
    bool bare_kernel;
};

struct naming;

/* `profile` and `names` must outlive it. Each name is made once, when first asked for. */
struct naming *naming_new(const struct profile *profile, const struct naming_options *options,
                          struct string_table *names);
void naming_free(struct naming *naming);

uint32_t naming_frame(struct naming *naming, uint32_t frame);
/* `[main tid=4712]`; 0, the empty name, if the input says nothing of the thread. */
uint32_t naming_thread(struct naming *naming, uint32_t thread);
/* `[kafka.Kafka pid=4711]`; 0 if the input says nothing of the process. */
uint32_t naming_process(struct naming *naming, uint32_t process);

/* Adds a Java class's name less what differs from run to run: `Main$$Lambda$14/0x0000000800c03000`
 * becomes `Main$$Lambda`. */
void naming_add_stable_class(struct buffer *out, const char *name);
