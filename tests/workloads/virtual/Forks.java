import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.StructuredTaskScope;
import java.util.concurrent.locks.LockSupport;

/** A platform thread forks three virtual threads, and each of those five, which wait for ever. */
public class Forks {
    static final CountDownLatch started = new CountDownLatch(3 * 5);

    static Object leaf() {
        started.countDown();
        for (;;) LockSupport.park();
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
            while (started.getCount() > 0) Thread.onSpinWait();
            System.out.println("ready");
        });
        fork(3, () -> fork(5, Forks::leaf));
    }
}
