/* One image's tags: finds where its threads keep them, tells BPF, and reads BPF's copies. */
#pragma once

#include "collector/pipeline/java_process.h"

#define TAG_READER_CAUSE_CHANGED "changed while being read"

struct tag_reader;

struct tag_reader *tag_reader_new(struct session_shared *shared, struct image *image,
                                  struct tag_sets *sets);
void tag_reader_free(struct tag_reader *reader);

/* The rest belongs in the batch that began at `now_ns`. `java` is NULL unless the image is a JVM.
 */

/* The tags that the sample's thread had. The sample has a user stack. */
struct thread_tags tag_reader_take(struct tag_reader *reader, struct java_process *java,
                                   const struct observed_sample *sample, bool is_java_thread,
                                   uint64_t now_ns);
/* The tags that a java.lang.Thread has now. */
struct thread_tags tag_reader_look(struct tag_reader *reader, struct java_process *java,
                                   uint64_t thread, uint64_t now_ns);
/* Drops the tags of such a look, unless the Thread still has them. */
void tag_reader_confirm(struct tag_reader *reader, struct java_process *java, uint64_t thread,
                        struct thread_tags *tags);

/* Grows each time that BPF learns of tags which its earlier copies lack. */
uint32_t tag_reader_source_count(const struct tag_reader *reader);
/* Whether another copy of a thread that has not run since may have more of its tags. */
bool tag_reader_may_get_more(struct thread_tags tags);
