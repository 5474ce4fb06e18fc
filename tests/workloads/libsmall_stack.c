/* The native half of SmallStack. Each function computes for a millisecond or so. */
#include <alloca.h>
#include <jni.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum {
    FIBER_BYTES = 8192,
    /* Less than any signal frame with vector registers. */
    TINY_BYTES = 1024,
    LEAST_ALTERNATE_BYTES = 2048,
    GUARD_BYTES = 65536,
    /* HotSpot's guard pages take 16 KB of this. */
    LEFT_BYTES = 17 * 1024,
    PATTERN = 0x5a,
};

JNIEXPORT void JNICALL Java_SmallStack_fiber(JNIEnv *jni, jclass class);
JNIEXPORT void JNICALL Java_SmallStack_tinyFiber(JNIEnv *jni, jclass class);
JNIEXPORT void JNICALL Java_SmallStack_carved(JNIEnv *jni, jclass class);
JNIEXPORT void JNICALL Java_SmallStack_nearlyFull(JNIEnv *jni, jclass class);
JNIEXPORT void JNICALL Java_SmallStack_setAlternate(JNIEnv *jni, jclass class);

static volatile uint64_t sink;

static __attribute__((noinline)) void compute(void)
{
    uint64_t value = sink;
    for (int i = 0; i < 1000000; i++)
        value = value * 31 + (value >> 3) + 1;
    sink = value;
}

static void run_on(void *stack, size_t size)
{
    static ucontext_t caller, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    fiber.uc_link = &caller;
    makecontext(&fiber, compute, 0);
    swapcontext(&caller, &fiber);
}

/* The same memory each time, with a fault below it. */
static void *guarded_stack(size_t size)
{
    static char *area;
    if (!area) {
        area = mmap(NULL, GUARD_BYTES + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(area + GUARD_BYTES, size, PROT_READ | PROT_WRITE);
    }
    return area + GUARD_BYTES;
}

JNIEXPORT void JNICALL Java_SmallStack_fiber(JNIEnv *jni, jclass class)
{
    (void)jni, (void)class;
    run_on(guarded_stack(FIBER_BYTES), FIBER_BYTES);
}

JNIEXPORT void JNICALL Java_SmallStack_tinyFiber(JNIEnv *jni, jclass class)
{
    (void)jni, (void)class;
    run_on(guarded_stack(TINY_BYTES), TINY_BYTES);
}

/* A fiber's stack that is part of the thread's own, right above data. */
JNIEXPORT void JNICALL Java_SmallStack_carved(JNIEnv *jni, jclass class)
{
    (void)jni, (void)class;
    char area[FIBER_BYTES + TINY_BYTES];
    memset(area, PATTERN, FIBER_BYTES);
    run_on(area + FIBER_BYTES, TINY_BYTES);
    for (size_t i = 0; i < FIBER_BYTES; i++) {
        if (area[i] != PATTERN)
            abort();
    }
}

JNIEXPORT void JNICALL Java_SmallStack_nearlyFull(JNIEnv *jni, jclass class)
{
    (void)jni, (void)class;
    pthread_attr_t attributes;
    void *end;
    size_t size;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &end, &size);
    pthread_attr_destroy(&attributes);
    volatile char *filler = alloca((uintptr_t)&size - (uintptr_t)end - LEFT_BYTES);
    filler[0] = 0;
    compute();
}

/* Leaves the thread with an alternate signal stack that holds no signal frame. */
JNIEXPORT void JNICALL Java_SmallStack_setAlternate(JNIEnv *jni, jclass class)
{
    (void)jni, (void)class;
    if (sigaltstack(&(stack_t){guarded_stack(LEAST_ALTERNATE_BYTES), 0, LEAST_ALTERNATE_BYTES},
                    NULL))
        abort();
}
