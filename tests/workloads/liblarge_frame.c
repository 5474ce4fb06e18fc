/* The native half of LargeFrame. */
#include <jni.h>
#include <stdint.h>
#include <unistd.h>

JNIEXPORT void JNICALL Java_LargeFrame_enter(JNIEnv *jni, jclass class);

static volatile uint64_t sink;

static __attribute__((noinline)) void compute(void)
{
    uint64_t value = sink;
    for (int i = 0; i < 1000000; i++)
        value = value * 31 + (value >> 3) + 1;
    sink = value;
}

/* Most pages of its frame are never touched. */
static __attribute__((noinline)) void with_large_frame(JNIEnv *jni, jclass class)
{
    volatile char area[320 << 10];
    area[0] = 1;
    compute();
    (*jni)->CallStaticVoidMethod(jni, class, (*jni)->GetStaticMethodID(jni, class, "back", "()V"));
    usleep(1000);
    sink += (uint64_t)area[0];
}

JNIEXPORT void JNICALL Java_LargeFrame_enter(JNIEnv *jni, jclass class)
{
    with_large_frame(jni, class);
}
