import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/** After a line of input, waits for a held lock again and again, and prints how long that took. */
public final class LockWaits {
    static final ReentrantLock LOCK = new ReentrantLock();

    static long waitForLock() {
        long start = System.nanoTime();
        LOCK.lock();
        long waited = System.nanoTime() - start;
        LOCK.unlock();
        return waited;
    }

    static void hold(long milliseconds) {
        LOCK.lock();
        try {
            // Waiting for a queue's condition parks too, but is no wait for a lock.
            new ArrayBlockingQueue<Object>(1).poll(milliseconds, TimeUnit.MILLISECONDS);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        } finally {
            LOCK.unlock();
        }
    }

    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        System.in.read();
        long total = 0;
        for (int round = 0; round < 15; round++) {
            Thread holder = new Thread(() -> hold(80));
            holder.start();
            while (!LOCK.isLocked() && holder.isAlive()) {
                Thread.yield();
            }
            total += waitForLock();
            holder.join();
        }
        System.out.println("waited " + total);
        System.in.read();
    }
}
