import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/** Allocates or blocks by known amounts, as each line of input says, and prints the truth. */
public final class AgentEvents {
    static final class Gate {}

    static volatile Object sink;
    static final List<long[]> kept = new ArrayList<>();

    static long allocatedBytes() {
        return ((com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean())
                .getThreadAllocatedBytes(Thread.currentThread().getId());
    }

    static void manySmall() {
        for (int i = 0; i < 256; i++) {
            sink = new byte[1024];
        }
    }

    static void oneLarge() {
        sink = new byte[256 * 1024];
    }

    static long allocate() {
        long before = allocatedBytes();
        for (int i = 0; i < 8000; i++) {
            manySmall();
            oneLarge();
        }
        return allocatedBytes() - before;
    }

    static long buffers() {
        long before = allocatedBytes();
        for (int i = 0; i < 100_000; i++) {
            sink = new byte[16 * 1024];
        }
        return allocatedBytes() - before;
    }

    /** Their stacks cost far more than they do. */
    static long deepBuffers() {
        return buffersBelow(500);
    }

    static long buffersBelow(int depth) {
        if (depth > 0) {
            return buffersBelow(depth - 1);
        }
        long before = allocatedBytes();
        for (int i = 0; i < 10_000; i++) {
            sink = new byte[16 * 1024];
        }
        return allocatedBytes() - before;
    }

    static long few() {
        long before = allocatedBytes();
        for (int i = 0; i < 2000; i++) {
            discard();
        }
        return allocatedBytes() - before;
    }

    static void keep() {
        kept.add(new long[126]);
    }

    static void discard() {
        sink = new int[1000];
    }

    /** Returns the bytes that stay alive. More objects follow the collection. */
    static long leak() {
        for (int i = 0; i < 100_000; i++) {
            keep();
            discard();
        }
        sink = null;
        System.gc();
        for (int i = 0; i < 2560; i++) {
            discard();
        }
        return kept.size() * 1024L;
    }

    static long hoard() {
        for (int i = 0; i < 100_000; i++) {
            keep();
        }
        return kept.size() * 1024L;
    }

    static long release() {
        kept.subList(0, kept.size() / 2).clear();
        System.gc();
        return kept.size() * 1024L;
    }

    /** Leaves a thread blocked for good. */
    static long jam() throws InterruptedException {
        Gate gate = new Gate();
        Thread waiter = new Thread(() -> enter(gate));
        new Thread(() -> {
            synchronized (gate) {
                waiter.start();
                new Semaphore(0).acquireUninterruptibly();
            }
        }).start();
        while (waiter.getState() != Thread.State.BLOCKED) {
            Thread.sleep(10);
        }
        Thread.sleep(200);
        return 1;
    }

    /** Has threads queue at a monitor for 2 s, and returns the nanoseconds they were blocked. */
    static long storm() throws InterruptedException {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        threads.setThreadContentionMonitoringEnabled(true);
        Gate gate = new Gate();
        AtomicLong blockedMillis = new AtomicLong();
        Semaphore done = new Semaphore(0);
        long end = System.nanoTime() + 2_000_000_000;
        for (int i = 0; i < 4; i++) {
            new Thread(() -> {
                while (System.nanoTime() < end) {
                    synchronized (gate) {
                        LockSupport.parkNanos(1000);
                    }
                    LockSupport.parkNanos(1000);
                }
                blockedMillis.addAndGet(
                        threads.getThreadInfo(Thread.currentThread().getId()).getBlockedTime());
                done.release();
            }).start();
        }
        done.acquire(4);
        return blockedMillis.get() * 1_000_000;
    }

    static void enter(Gate gate) {
        synchronized (gate) {
            sink = gate;
        }
    }

    /** Returns the nanoseconds for which the JVM counted the main thread as blocked. */
    static long contend() throws InterruptedException {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        threads.setThreadContentionMonitoringEnabled(true);
        for (int i = 0; i < 40; i++) {
            Gate gate = new Gate();
            Semaphore held = new Semaphore(0);
            Thread holder = new Thread(() -> {
                synchronized (gate) {
                    held.release();
                    LockSupport.parkNanos(20_000_000);
                }
            });
            holder.start();
            held.acquire();
            enter(gate);
        }
        return threads.getThreadInfo(Thread.currentThread().getId()).getBlockedTime() * 1_000_000;
    }

    public static void main(String[] args) throws Exception {
        allocatedBytes();
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null && !line.equals("exit");) {
            System.out.println("truth " + AgentEvents.class.getDeclaredMethod(line).invoke(null));
        }
    }
}
