/* The native half of NativeLeak. */
#include <jni.h>
#include <stdlib.h>

JNIEXPORT void JNICALL Java_NativeLeak_remember(JNIEnv *env, jclass class, jint bytes);

static void *volatile last_block;

JNIEXPORT void JNICALL Java_NativeLeak_remember(JNIEnv *env, jclass class, jint bytes)
{
    (void)env;
    (void)class;
    last_block = malloc((size_t)bytes);
}
