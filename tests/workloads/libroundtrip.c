/* The native half of JniRoundTrip. */
#include <jni.h>

void call_back(JNIEnv *env, jclass class);
JNIEXPORT void JNICALL Java_JniRoundTrip_goOut(JNIEnv *env, jclass class);
JNIEXPORT jlong JNICALL Java_JniRoundTrip_spinOutside(JNIEnv *env, jclass class, jlong seed);

__attribute__((noinline)) void call_back(JNIEnv *env, jclass class)
{
    jmethodID method = (*env)->GetStaticMethodID(env, class, "comeBack", "()V");
    for (int i = 0; i < 10; i++)
        (*env)->CallStaticVoidMethod(env, class, method);
}

JNIEXPORT void JNICALL Java_JniRoundTrip_goOut(JNIEnv *env, jclass class)
{
    call_back(env, class);
}

JNIEXPORT jlong JNICALL Java_JniRoundTrip_spinOutside(JNIEnv *env, jclass class, jlong seed)
{
    (void)env;
    (void)class;
    unsigned long value = seed;
    for (int i = 0; i < 500; i++)
        value = value * value + 7;
    return (jlong)value;
}
