import java.lang.management.ManagementFactory;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.ReentrantLock;

/**
 * After a line of input, does a known amount of each thing that an event measures, in two methods
 * that share it 3:1, and prints what it measured itself. It is small enough for an emulated CPU.
 */
public final class Portions {
    static final class Ledger {}

    static final class Refusal extends RuntimeException {
        private static final long serialVersionUID = 1;
    }

    static final Ledger ledger = new Ledger();
    static final ReentrantLock lock = new ReentrantLock();
    static volatile Object sink;

    static void longNap() throws InterruptedException {
        Thread.sleep(300);
    }

    static void shortNap() throws InterruptedException {
        Thread.sleep(100);
    }

    static void manyBytes() {
        for (int i = 0; i < 3; i++) sink = new byte[8192];
    }

    static void fewLongs() {
        sink = new long[1024];
    }

    static void refuse() {
        sink = new Refusal();
    }

    static void audit(CountDownLatch held, long milliseconds) {
        held.countDown();
        try {
            Thread.sleep(milliseconds);
        } catch (InterruptedException unexpected) {
            throw new AssertionError(unexpected);
        }
    }

    static void enterMonitor(Runnable work) {
        synchronized (ledger) {
            work.run();
        }
    }

    static void takeLock(Runnable work) {
        lock.lock();
        work.run();
        lock.unlock();
    }

    static void locked(boolean isMonitor, Runnable work) {
        if (isMonitor) enterMonitor(work);
        else takeLock(work);
    }

    /** Returns the nanoseconds that this thread waited. */
    static long contend(boolean isMonitor, long milliseconds) throws InterruptedException {
        CountDownLatch held = new CountDownLatch(1);
        new Thread(() -> locked(isMonitor, () -> audit(held, milliseconds)), "auditor").start();
        Runnable nothing = () -> {};
        held.await();
        long start = System.nanoTime();
        locked(isMonitor, nothing);
        return System.nanoTime() - start;
    }

    static long allocatedBytes() {
        return ((com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean())
                .getThreadAllocatedBytes(Thread.currentThread().getId());
    }

    static void print(String name, long value) {
        System.out.println(name.concat(" ").concat(Long.toString(value)));
    }

    static void evictAll() {
        System.gc();
    }

    public static void main(String[] args) throws Exception {
        contend(true, 1);
        contend(false, 1);
        allocatedBytes();
        refuse();
        System.out.println("ready");
        System.in.read();
        for (int i = 0; i < 3; i++) {
            longNap();
            shortNap();
        }
        long before = allocatedBytes();
        for (int i = 0; i < 4000; i++) {
            manyBytes();
            fewLongs();
        }
        print("allocated", allocatedBytes() - before);
        print("monitor", contend(true, 900));
        print("lock", contend(false, 300));
        for (int i = 0; i < 10; i++) {
            refuse();
            Thread.sleep(20);
        }
        evictAll();
        // The collector reads names from the living JVM.
        Thread.sleep(1500);
    }
}
