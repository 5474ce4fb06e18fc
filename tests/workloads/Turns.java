import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Threads that hand a monitor and a lock to each other without end, and never hold both. */
public class Turns {
    static final Object monitor = new Object();
    static final ReentrantLock lock = new ReentrantLock(true);

    static void enter() {
        synchronized (monitor) {
            Thread.yield();
        }
    }

    static void lock() {
        lock.lock();
        LockSupport.parkNanos(20_000);
        lock.unlock();
    }

    public static void main(String[] args) {
        for (int i = 0; i < 8; i++) {
            new Thread(() -> {
                for (;;) {
                    enter();
                    lock();
                }
            }, "turns-" + i).start();
        }
        System.out.println("ready");
    }
}
