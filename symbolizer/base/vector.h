/* A growable array of any type. All zeros is an empty vector.
 *
 *     VECTOR(int) numbers = {0};
 *     vector_push(&numbers, 7);
 *     vector_free(&numbers);
 *
 * The macros evaluate `vector` more than once. Growing moves the items. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define VECTOR(type)     \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* Returns `items`, moved so that it has room for `wanted` items, and updates `capacity`. */
void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
    __attribute__((returns_nonnull));

#define vector_reserve(vector, wanted)                                                   \
    ((vector)->items = (vector)->items && (wanted) <= (vector)->capacity                 \
                           ? (vector)->items                                             \
                           : vector_grow((vector)->items, &(vector)->capacity, (wanted), \
                                         sizeof(*(vector)->items)))

#define vector_push(vector, ...)                              \
    do {                                                      \
        __typeof__(*(vector)->items) pushed_ = (__VA_ARGS__); \
        vector_reserve(vector, (vector)->count + 1);          \
        (vector)->items[(vector)->count++] = pushed_;         \
    } while (0)

/* Grows with zeroed items until the vector holds at least `wanted`. */
#define vector_extend(vector, wanted)                                                 \
    do {                                                                              \
        size_t wanted_ = (wanted);                                                    \
        if (wanted_ > (vector)->count) {                                              \
            vector_reserve(vector, wanted_);                                          \
            __builtin_memset((vector)->items + (vector)->count, 0,                    \
                             (wanted_ - (vector)->count) * sizeof(*(vector)->items)); \
            (vector)->count = wanted_;                                                \
        }                                                                             \
    } while (0)

#define vector_sort(vector, compare)                                                    \
    do {                                                                                \
        if ((vector)->count > 1)                                                        \
            qsort((vector)->items, (vector)->count, sizeof(*(vector)->items), compare); \
    } while (0)

#define vector_free(vector) \
    (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)
