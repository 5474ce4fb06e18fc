import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Virtual threads in the situation that the first argument names. */
public class Services {
    static final class Ledger {}

    static final class Account {}

    static final int DEPTH = 150;
    static final ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor();
    /** A thread that nothing can wake or find is garbage. */
    static final List<ExecutorService> small = new ArrayList<>();
    static volatile long sink;
    static volatile Object garbage;

    static void compute() {
        long x = sink;
        for (int i = 0; i < 300_000; i++) x = x * 31 + (x >>> 7) + 1;
        sink = x;
        garbage = new byte[64 << 10];
    }

    /** Two callers with depths of their own show a stack that was joined from two requests. */
    static void left(int depth) {
        if (depth > 1) left(depth - 1);
        else serve();
        sink++;
    }

    static void right(int depth) {
        if (depth > 1) right(depth - 1);
        else serve();
        sink++;
    }

    static void serve() {
        for (int i = 0; i < 5; i++) {
            LockSupport.parkNanos(1_000_000);
            compute();
        }
    }

    /** They block and work by turns, deep in their stacks. */
    static void requests() {
        Semaphore slots = new Semaphore(4);
        System.out.println("ready");
        for (long count = 0; ; count++) {
            boolean isLeft = count % 2 == 0;
            slots.acquireUninterruptibly();
            Thread.startVirtualThread(() -> {
                if (isLeft) left(DEPTH);
                else right(DEPTH - 30);
                slots.release();
            });
        }
    }

    /** It blocks between two pieces of work, as one that asks a database would. */
    static void answer(HttpExchange exchange) throws IOException {
        try (exchange) {
            StringBuilder page = new StringBuilder();
            for (int row = 0; row < 40; row++) {
                if (row == 20) LockSupport.parkNanos(1_000_000);
                page.append(String.format("row %d of %s%n", row, exchange.getRequestURI()));
            }
            exchange.sendResponseHeaders(200, page.length());
            exchange.getResponseBody().write(page.toString().getBytes());
        }
    }

    static void server() throws IOException {
        HttpServer server = HttpServer.create(
                new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0, "/", Services::answer);
        server.setExecutor(executor);
        server.start();
        System.out.println("port " + server.getAddress().getPort());
    }

    static void forEver() {
        for (;;) LockSupport.park();
    }

    static void query() { forEver(); }

    static void upload() { forEver(); }

    static void poll() { forEver(); }

    /** Six tenths in one executor, three in the root container, and one in many small executors. */
    static void crowd(int count) {
        AtomicReferenceArray<Thread> all = new AtomicReferenceArray<>(count);
        for (int i = 0; i < count; i++) {
            int index = i;
            Runnable begin = () -> all.set(index, Thread.currentThread());
            if (i % 1000 == 0) small.add(Executors.newVirtualThreadPerTaskExecutor());
            if (i % 10 < 6) executor.execute(() -> { begin.run(); query(); });
            else if (i % 10 < 9) Thread.startVirtualThread(() -> { begin.run(); upload(); });
            else small.getLast().execute(() -> { begin.run(); poll(); });
        }
        for (int i = 0; i < count; i++) {
            while (all.get(i) == null) LockSupport.parkNanos(1_000_000);
            await(all.get(i), Thread.State.WAITING);
        }
    }

    static Thread await(Thread thread, Thread.State state) {
        while (thread.getState() != state) LockSupport.parkNanos(1_000_000);
        return thread;
    }

    static Thread start(String name, Runnable work) {
        return Thread.ofVirtual().name(name).start(work);
    }

    static void borrow(Semaphore pool) {
        pool.acquireUninterruptibly();
    }

    static void write(Ledger ledger) {
        synchronized (ledger) {
            forEver();
        }
    }

    /** 88 wait for a Semaphore, and 11 for a monitor. Up to JDK 23 those 11 pin their carriers. */
    static void waits() {
        Semaphore pool = new Semaphore(0);
        Ledger ledger = new Ledger();
        for (int i = 0; i < 88; i++) await(start("", () -> borrow(pool)), Thread.State.WAITING);
        await(start("writer", () -> write(ledger)), Thread.State.WAITING);
        for (int i = 0; i < 11; i++) await(start("", () -> write(ledger)), Thread.State.BLOCKED);
    }

    static void dive(int depth) {
        if (depth > 0) dive(depth - 1);
        else forEver();
        sink++;
    }

    static void crunch(ReentrantLock lock) {
        lock.lock();
        for (long x = 1; ; x = x * 31 + 7) sink = x;
    }

    /** One computes while it holds a lock, and one waits with a megabyte of frames. */
    static void extremes() {
        ReentrantLock lock = new ReentrantLock();
        await(start("deep", () -> dive(15_000)), Thread.State.WAITING);
        start("busy", () -> crunch(lock));
        while (sink == 0) LockSupport.parkNanos(1_000_000);
        await(start("patient", lock::lock), Thread.State.WAITING);
    }

    static void monitorThenLock(Account account, ReentrantLock lock) {
        synchronized (account) {
            while (!lock.isLocked()) Thread.onSpinWait();
            lock.lock();
        }
    }

    static void lockThenMonitor(ReentrantLock lock, Account account) {
        lock.lock();
        while (!lock.hasQueuedThreads()) Thread.onSpinWait();
        LockSupport.parkNanos(100_000_000);
        synchronized (account) {
            sink++;
        }
    }

    static void deadlock() {
        Account account = new Account();
        ReentrantLock lock = new ReentrantLock();
        Thread first = start("first", () -> monitorThenLock(account, lock));
        await(start("second", () -> lockThenMonitor(lock, account)), Thread.State.BLOCKED);
        await(first, Thread.State.WAITING);
    }

    public static void main(String[] args) throws IOException {
        switch (args[0]) {
            case "requests" -> requests();
            case "server" -> server();
            case "crowd" -> crowd(Integer.parseInt(args[1]));
            case "waits" -> waits();
            case "extremes" -> extremes();
            case "deadlock" -> deadlock();
            default -> throw new IllegalArgumentException(args[0]);
        }
        System.gc();
        System.out.println("ready");
        forEver();
    }
}
