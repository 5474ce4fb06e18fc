#include "symbolizer/arch/thread_pointer.h"

/* Thread-local storage lies below the thread pointer, and the C library's structure starts at it.
 */
uint64_t thread_pointer_of(struct memory_reader memory, uint64_t pthread)
{
    (void)memory;
    return pthread;
}
