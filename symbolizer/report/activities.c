#include "symbolizer/report/activities.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#define CONCURRENT "java.util.concurrent."
#define CHANNELS "sun.nio.ch."

/* clang-format off */
static const struct activity user_activities[] = {
    {"[idle]", ACTIVITY_IDLE, {"*.ThreadPoolExecutor.getTask", "*.ForkJoinPool.awaitWork",
        "org.apache.catalina.core.StandardServer.await", "org.eclipse.jetty.*.idleJobPoll",
        "jni_DestroyJavaVM"}},
    {"[accept]", ACTIVITY_IDLE, {"java.net.ServerSocket.accept",
        CHANNELS "ServerSocketChannelImpl.accept", "accept", "accept4"}},

    {"[event wait]", ACTIVITY_PAUSE, {"sun.nio.ch.SelectorImpl.select", "epoll_wait", "epoll_pwait*",
        "sun.nio.ch.SelectorImpl.selectNow", "io.netty.channel.epoll.Native.epollWait*"}},
    {"[sleep]", ACTIVITY_PAUSE, {"java.lang.Thread.sleep*", "sleep", "usleep", "*nanosleep"}},
    {"[Object.wait]", ACTIVITY_PAUSE, {"java.lang.Object.wait*"}},
    {"[join]", ACTIVITY_PAUSE, {"java.lang.Thread.join", "pthread_join", "__pthread_clockjoin_ex"}},
    {"[queue]", ACTIVITY_PAUSE, {CONCURRENT "*Queue.take", CONCURRENT "*Deque.take*"}},
    {"[future]", ACTIVITY_PAUSE, {CONCURRENT "FutureTask.awaitDone",
        CONCURRENT "CompletableFuture.waitingGet", CONCURRENT "CompletableFuture.timedGet"}},
    {"[condition]", ACTIVITY_PAUSE, {CONCURRENT "locks.*$ConditionObject.await*",
        CONCURRENT "CountDownLatch.await", CONCURRENT "CyclicBarrier.await", "pthread_cond_*wait"}},
    {"[park]", ACTIVITY_PAUSE, {CONCURRENT "locks.LockSupport.park*", "*.misc.Unsafe.park"}},
    {"[poll]", ACTIVITY_PAUSE, {"poll", "__poll", "ppoll", "select", "pselect"}},

    {"[monitor]", ACTIVITY_WAIT, {"InterpreterRuntime::monitorenter", "Runtime1::monitorenter",
        "SharedRuntime::complete_monitor_locking_C", "SharedRuntime::monitor_enter_helper",
        "ObjectMonitor::enter*", "[waiting for a monitor]"}},
    {"[no carrier]", ACTIVITY_WAIT, {"[waiting for a carrier]"}},
    {"[lock]", ACTIVITY_WAIT, {CONCURRENT "locks.*Lock.lock*", CONCURRENT "locks.*Lock.tryLock",
        CONCURRENT "locks.StampedLock.acquire*", "*pthread_mutex_lock", "*pthread_rwlock_*dlock",
        "*pthread_rwlock_*wrlock"}},
    {"[full queue]", ACTIVITY_WAIT, {CONCURRENT "*Queue.put", CONCURRENT "*Deque.put*"}},
    {"[semaphore]", ACTIVITY_WAIT, {CONCURRENT "Semaphore.acquire*",
        CONCURRENT "Semaphore.tryAcquire"}},
    {"[safepoint]", ACTIVITY_WAIT, {"SafepointSynchronize::block",
        "SafepointSynchronize::handle_polling_page_exception", "VMThread::execute"}},
    {"[socket read]", ACTIVITY_WAIT, {"java.net.*SocketInputStream.read",
        CHANNELS "NioSocketImpl.read", CHANNELS "SocketChannelImpl.*ead", "recv", "recvfrom",
        "recvmsg"}},
    {"[socket write]", ACTIVITY_WAIT, {"java.net.*SocketOutputStream.write",
        CHANNELS "NioSocketImpl.write", CHANNELS "SocketChannelImpl.*rite", "send", "sendto",
        "sendmsg"}},
    {"[connect]", ACTIVITY_WAIT, {"java.net.Socket.connect", CHANNELS "SocketChannelImpl.connect",
        "connect"}},
    {"[name lookup]", ACTIVITY_WAIT, {"java.net.InetAddress.getAllByName*", "getaddrinfo"}},
    {"[file read]", ACTIVITY_WAIT, {"java.io.FileInputStream.read*",
        "java.io.RandomAccessFile.read*", CHANNELS "FileChannelImpl.read*"}},
    {"[file write]", ACTIVITY_WAIT, {"java.io.FileOutputStream.write*",
        "java.io.RandomAccessFile.write*", CHANNELS "FileChannelImpl.write*"}},
    {"[file sync]", ACTIVITY_WAIT, {"java.io.FileDescriptor.sync", CHANNELS "FileChannelImpl.force",
        "fsync", "fdatasync"}},

    {"[class loading]", ACTIVITY_WORK, {"java.lang.ClassLoader.loadClass",
        "java.lang.ClassLoader.defineClass"}},
    {"[JIT compiler]", ACTIVITY_JIT, {"CompileBroker::compiler_thread_loop"}},
    {"[garbage collection]", ACTIVITY_GC, {"GangWorker::run", "WorkerThread::run",
        "GCTaskThread::run", "Concurrent*Thread::run", "VM_G1*::doit", "VM_*Collect*::doit",
        "VM_*GC*::doit", "VM_CMS*::doit", "VM_Z*::doit", "VM_X*::doit", "VM_Shenandoah*::doit"}},
    {0},
};

static const struct activity kernel_activities[] = {
    {"[page fault]", ACTIVITY_WAIT, {"*page_fault", "handle_mm_fault", "el0_da", "el0_ia"}},
    {"[interrupt]", ACTIVITY_WORK, {"asm_sysvec_*", "*common_interrupt", "irq_exit*",
        "el*_64_irq"}},
    {0},
};

/* The kernel keeps 15 bytes of a name. */
static const struct activity thread_activities[] = {
    {"[JIT compiler]", ACTIVITY_JIT, {"C1 Compiler*", "C2 Compiler*", "JVMCI*"}},
    {"[garbage collection]", ACTIVITY_GC, {"GC *", "G1 *", "ParGC *", "Gang worker*", "ZWorker*",
        "ZDriver*", "XWorker*", "Shenandoah*", "Concurrent Mark*"}},
    {0},
};

const struct activity activity_of_kernel = {.label = "[kernel]"};
const struct activity activity_of_resting_jvm = {.label = "[idle]", .kind = ACTIVITY_IDLE};
const struct activity activity_of_system_call = {"[system call]", ACTIVITY_WORK, {"__*_sys_*",
    "do_syscall_64", "el0_svc"}};
/* clang-format on */

static bool begins(const struct activity *activity, const char *name)
{
    for (size_t i = 0; i < ARRAY_COUNT(activity->patterns) && activity->patterns[i]; i++) {
        if (text_matches(activity->patterns[i], name))
            return true;
    }
    return false;
}

static const struct activity *find(const struct activity *table, const char *name)
{
    while (table->label && !begins(table, name))
        table++;
    return table->label ? table : NULL;
}

const struct activity *activity_of_user_frame(const char *name)
{
    return find(user_activities, name);
}

const struct activity *activity_of_kernel_frame(const char *name)
{
    return begins(&activity_of_system_call, name) ? &activity_of_system_call
                                                  : find(kernel_activities, name);
}

const struct activity *activity_of_thread(const char *name)
{
    return find(thread_activities, name);
}
