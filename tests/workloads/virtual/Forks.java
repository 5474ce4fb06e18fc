import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.StructuredTaskScope;
import java.util.concurrent.locks.LockSupport;

/** A platform thread forks three virtual threads, and each of those five, which wait for ever. */
public class Forks {
    static final BlockingQueue<Thread> leaves = new LinkedBlockingQueue<>();

    static Object leaf() {
        leaves.add(Thread.currentThread());
        for (;;) LockSupport.park();
    }

    static boolean waits(Thread thread) {
        return thread.getState() == Thread.State.WAITING;
    }

    /** The preview's API differs between JDKs. */
    static Object fork(int count, Callable<Object> task) throws Exception {
        Class<?> type = StructuredTaskScope.class;
        Object scope = type.isInterface() ? type.getMethod("open").invoke(null)
                : type.getConstructor().newInstance();
        for (int i = 0; i < count; i++) type.getMethod("fork", Callable.class).invoke(scope, task);
        return type.getMethod("join").invoke(scope);
    }

    public static void main(String[] args) throws Exception {
        Thread.ofPlatform().start(() -> {
            while (leaves.size() < 3 * 5 || !leaves.stream().allMatch(Forks::waits))
                LockSupport.parkNanos(1_000_000);
            System.out.println("ready");
        });
        fork(3, () -> fork(5, Forks::leaf));
    }
}
