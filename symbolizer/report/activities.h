/* What a thread is doing when it is in a well-known part of the kernel, libc, the JVM or the JDK.
 */
#pragma once

enum activity_kind {
    ACTIVITY_WORK,
    /* The thread is held up, whoever called. */
    ACTIVITY_WAIT,
    /* A wait if the application asked for it. Otherwise a library's thread has nothing to do. */
    ACTIVITY_PAUSE,
    ACTIVITY_IDLE,
    /* The whole work of a JVM's own thread. */
    ACTIVITY_JIT,
    ACTIVITY_GC,
};

struct activity {
    /* `[socket read]` */
    const char *label;
    enum activity_kind kind;
    /* For the frames that begin it. Java names have dots, and kernel names no `_[k]`. */
    const char *patterns[12];
};

/* For a kernel frame that begins no other. */
extern const struct activity activity_of_kernel;
/* For a JVM's own thread that waits for work. */
extern const struct activity activity_of_resting_jvm;
/* Its label is completed with the call's name, where a frame tells that. */
extern const struct activity activity_of_system_call;

/* The activity that a frame of user code or of the kernel begins, or NULL. */
const struct activity *activity_of_user_frame(const char *name);
const struct activity *activity_of_kernel_frame(const char *name);
/* The activity of a JVM's own thread with this name, or NULL. It serves where libjvm is stripped.
 */
const struct activity *activity_of_thread(const char *name);
