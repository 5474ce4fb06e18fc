/* The names under which reports show frames, threads and processes.
 *
 * A name is an id in a string table of the caller's, which several profiles may share: equal ids
 * mean equal text. It is valid UTF-8 on one line, with no control characters, but may hold `;`,
 * quotes and markup: each format escapes those in its own way. */
#pragma once

#include "symbolizer/profile/frame_name.h"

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
/* `[endpoint=/cart]` or `[no endpoint]`; 0 unless the options have a `tag_key`. */
uint32_t naming_tags(struct naming *naming, uint32_t tags);
