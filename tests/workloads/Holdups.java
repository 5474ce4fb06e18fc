import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.io.RandomAccessFile;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.ReentrantLock;

/** Brings about the stall that each line of input names, and then prints `done` and its times. */
public class Holdups {
    static final class Ledger {}

    static final class Node {
        Node next;
    }

    interface Work {
        void run() throws Exception;
    }

    static final Ledger ledger = new Ledger();
    static final ReentrantLock lock = new ReentrantLock();
    static final int WAITERS = 3;
    static volatile long sink;
    static volatile boolean isOver;
    static Node[] heap;

    static Thread start(String name, Work work) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }, name);
        thread.start();
        return thread;
    }

    static void evictAll() {
        System.gc();
    }

    static void fillHeap() {
        heap = new Node[1000];
        for (int i = 0; i < 1_500_000; i++) {
            Node node = new Node();
            node.next = heap[i % heap.length];
            heap[i % heap.length] = node;
        }
    }

    /** C2 leaves the safepoint poll out of a loop over an int. */
    static long crunch(int count) {
        long x = 1;
        for (int i = 0; i < count; i++) x = x * 31 + (x >>> 7) + i;
        return x;
    }

    static void holdUpSafepoint() throws Exception {
        isOver = false;
        CountDownLatch started = new CountDownLatch(1);
        Thread cruncher = start("cruncher", () -> {
            started.countDown();
            while (!isOver) sink = crunch(300_000_000);
        });
        started.await();
        Thread.sleep(50);
        Thread.getAllStackTraces();
        isOver = true;
        cruncher.join();
    }

    static void dive(int depth, CountDownLatch arrived) throws InterruptedException {
        if (depth > 0) dive(depth - 1, arrived);
        arrived.countDown();
        Thread.sleep(Long.MAX_VALUE);
    }

    /** They make a dump of all threads slow. */
    static void startDivers() throws InterruptedException {
        CountDownLatch arrived = new CountDownLatch(100);
        for (int i = 0; i < 100; i++) start("diver", () -> dive(1000, arrived));
        arrived.await();
    }

    static void dumpAll() {
        sink = Thread.getAllStackTraces().size();
    }

    static void compute(long milliseconds) {
        for (long end = System.nanoTime() + milliseconds * 1_000_000; System.nanoTime() < end; )
            sink++;
    }

    static void locked(boolean isMonitor, Work work) throws Exception {
        if (isMonitor) {
            synchronized (ledger) {
                work.run();
            }
        } else {
            lock.lock();
            work.run();
            lock.unlock();
        }
    }

    static void audit(long milliseconds) throws InterruptedException {
        Thread.sleep(milliseconds);
    }

    static long post(boolean isMonitor) throws Exception {
        long start = System.nanoTime();
        locked(isMonitor, () -> sink++);
        return System.nanoTime() - start;
    }

    static void contend(boolean isMonitor, Work work) throws Exception {
        Thread[] waiters = new Thread[WAITERS];
        start("auditor", () -> locked(isMonitor, () -> {
            for (int i = 0; i < WAITERS; i++) {
                String name = "req-" + i;
                waiters[i] = start(name, () -> System.out.println(name + " " + post(isMonitor)));
            }
            for (Thread waiter : waiters) {
                while (waiter.getState() == Thread.State.RUNNABLE) Thread.sleep(1);
            }
            work.run();
        })).join();
        for (Thread waiter : waiters) waiter.join();
    }

    static void idle() throws Exception {
        BlockingQueue<Long> queue = new ArrayBlockingQueue<>(1);
        Thread taker = start("idler", () -> {
            for (int i = 0; i < 3; i++) sink = queue.take();
        });
        for (long i = 0; i < 3; i++) {
            synchronized (queue) {
                queue.wait(50);
            }
            Thread.sleep(50);
            queue.put(i);
        }
        taker.join();
    }

    static void save() throws Exception {
        try (RandomAccessFile file = new RandomAccessFile(new File("saved"), "rw")) {
            file.write(new byte[32 << 20]);
            file.getFD().sync();
        }
    }

    static void run(String command) throws Exception {
        switch (command) {
            case "fill": fillHeap(); break;
            case "gc": start("housekeeper", Holdups::evictAll).join(); break;
            case "warm": for (int i = 0; i < 30_000; i++) sink = crunch(1000); break;
            case "loop": holdUpSafepoint(); break;
            case "dive": startDivers(); break;
            case "dump": start("watcher", Holdups::dumpAll).join(); break;
            case "monitor": contend(true, () -> audit(300)); break;
            case "lock": contend(false, () -> audit(300)); break;
            case "busy-holder": contend(true, () -> compute(300)); break;
            case "compute": start("worker", () -> compute(1000)).join(); break;
            case "idle": idle(); break;
            case "save": start("saver", Holdups::save).join(); break;
            default: throw new IllegalArgumentException(command);
        }
    }

    public static void main(String[] args) throws Exception {
        for (String command : args) run(command);
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; System.out.println("done")) run(line);
    }
}
