/* The C library's structure ends at the thread pointer, and has another size in each release:
 *
 *                       the first module's variables
 *                       a word that is not used
 *     thread pointer -> the address of glibc's table of all modules' variables
 *            pthread -> struct pthread */
#include "symbolizer/arch/thread_pointer.h"

enum {
    MUSL_PTHREAD_BYTES = 200,
    LEAST_GLIBC_PTHREAD_BYTES = 1536,
    SEARCHED_WORDS = 128,
    HEAD_BYTES = 16,
    TABLE_ROW_BYTES = 16,
    LARGEST_ALIGNMENT = 4096,
};

static uint64_t word_at(struct memory_reader memory, uint64_t address)
{
    uint64_t word = 0;
    return memory.read(memory.context, address, &word, sizeof(word)) ? 0 : word;
}

/* Whether `table` has the first module's variables just above `place`, but for their alignment. */
static bool is_table_of(struct memory_reader memory, uint64_t table, uint64_t place)
{
    if (table < CPU_SMALLEST_PAGE_BYTES || table % sizeof(uint64_t))
        return false;
    uint64_t distance = word_at(memory, table + TABLE_ROW_BYTES) - place;
    return distance >= HEAD_BYTES && distance <= LARGEST_ALIGNMENT && !(distance & (distance - 1));
}

uint64_t thread_pointer_of(struct memory_reader memory, uint64_t pthread)
{
    if (!pthread)
        return 0;
    /* Only musl's structure starts with its own address. */
    if (word_at(memory, pthread) == pthread)
        return pthread + MUSL_PTHREAD_BYTES;
    uint64_t words[SEARCHED_WORDS], start = pthread + LEAST_GLIBC_PTHREAD_BYTES;
    if (memory.read(memory.context, start, words, sizeof(words)))
        return 0;
    for (size_t i = 0; i < SEARCHED_WORDS; i += HEAD_BYTES / sizeof(*words)) {
        if (!words[i + 1] && is_table_of(memory, words[i], start + i * sizeof(*words)))
            return start + i * sizeof(*words);
    }
    return 0;
}
