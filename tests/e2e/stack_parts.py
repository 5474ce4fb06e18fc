"""Parts of a server's stacks, for the recordings that synthetic.py writes."""

from synthetic import KERNEL, Frame, java


def methods(*names):
    return tuple(map(java, names))


def native(library, *names):
    return tuple(Frame(name, library) for name in names)


def kernel(*names):
    return tuple(Frame(name, kind=KERNEL) for name in names)


def system_call(name, *inner):
    return kernel("entry_SYSCALL_64_after_hwframe", "do_syscall_64", f"__se_sys_{name}", *inner)


FUTEX = (*native("libc.so.6", "pthread_cond_timedwait"), *system_call("futex", "schedule"))
SLEEP = (*methods("java/lang/Thread.sleep"), *native("libjvm.so", "JVM_Sleep"), *FUTEX)
PARK = (*methods("java/util/concurrent/locks/LockSupport.park", "jdk/internal/misc/Unsafe.park"),
        *native("libjvm.so", "Unsafe_Park"), *FUTEX)
SOCKET_WRITE = (*methods("sun/nio/ch/SocketChannelImpl.write", "sun/nio/ch/IOUtil.write"),
                *native("libc.so.6", "write"), *system_call("write"))
WORKER = methods("java/lang/Thread.run", "java/util/concurrent/ThreadPoolExecutor.runWorker")
IDLE = (*WORKER, *methods("java/util/concurrent/ThreadPoolExecutor.getTask",
                          "java/util/concurrent/LinkedBlockingQueue.take"), *PARK)
TOMCAT = (*WORKER, *methods(*(f"org/apache/catalina/Valve{n}.invoke" for n in range(10))))
PAGE = (*TOMCAT, *methods("app/Filter.run", "app/Page.get", "app/Orders.find"))
QUERY = (*PAGE, *methods("org/h2/Statement.execute", "org/h2/Select.run"))
JVM_THREAD = (*native("libc.so.6", "start_thread"), *native("libjvm.so", "Thread::call_run"))
COMPILER = (*JVM_THREAD, *native("libjvm.so", "CompileBroker::compiler_thread_loop"))
COLLECTOR = (*JVM_THREAD, *native("libjvm.so", "WorkerThread::run"))
