/* What is known of each thread of a process that may start new ones without end.
 *
 * Nothing tells when a thread has gone. So each time the map has doubled, it drops the threads that
 * have not been put for a minute. A value stays in place until a new thread is put. */
#pragma once

#include "symbolizer/base/hash_map.h"

struct thread_map {
    /* Private. */
    struct hash_map entries;
    size_t kept_count;
    void (*release)(void *value);
};

/* `release` frees what a value owns, and may be NULL. */
struct thread_map thread_map_make(size_t value_size, void (*release)(void *value));
/* Releases the memory and leaves an empty, usable map. */
void thread_map_free(struct thread_map *map);

/* The value of `tid`, or NULL. */
void *thread_map_find(const struct thread_map *map, uint32_t tid);
/* The value of `tid`, zeroed if it is new or was dropped. */
void *thread_map_put(struct thread_map *map, uint32_t tid, uint64_t now_ns)
    __attribute__((returns_nonnull));
