import asprof.Profiler;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Tags three quarters of what it does with endpoint=/cart and the rest with /pay, each in a method
 * of that name. args[0] is {@code platform} or {@code virtual}, and args[1] says what it does.
 */
public final class Tagged {
    static final List<ThreadLocal<Object>> OTHER_LOCALS = new ArrayList<>();
    static final ReentrantLock LOCK = new ReentrantLock();
    static volatile long sink;
    static volatile Object garbage;

    static void spin(int rounds) {
        long value = sink | 1;
        for (int i = 0; i < rounds; i++) {
            value ^= value << 13;
            value ^= value >>> 7;
            value ^= value << 17;
        }
        sink = value;
        garbage = new byte[rounds / 4];
    }

    static void cart(Runnable body) {
        body.run();
    }

    static void pay(Runnable body) {
        body.run();
    }

    static void untagged(Runnable body) {
        body.run();
    }

    /** The inner tag replaces an outer one of its key, beyond another key, with a new string. */
    static void request(int number, Runnable body) {
        try (Profiler.Tag outer = Profiler.tag("endpoint", "/cart");
                Profiler.Tag tenant = Profiler.tag("tenant", "Zoë €" + number % 2)) {
            if (number % 4 == 0) {
                try (Profiler.Tag inner = Profiler.tag("endpoint", new String("/pay"))) {
                    pay(body);
                }
            } else {
                try (Profiler.Tag closed = Profiler.tag("endpoint", "/closed")) {
                    sink++;
                }
                cart(body);
            }
        }
    }

    static void work(int first, Runnable between) {
        for (ThreadLocal<Object> local : OTHER_LOCALS) {
            local.set(local);
        }
        for (int number = first; ; number++) {
            request(number, () -> {
                between.run();
                spin(40_000);
            });
            untagged(() -> spin(2_000));
        }
    }

    static void flood() {
        for (long number = 0; ; number++) {
            List<Profiler.Tag> tags = new ArrayList<>();
            for (int i = 0; i < 12; i++) {
                tags.add(Profiler.tag("key" + i, i == 11 ? new String(new char[999]).replace('\0', '€') : "v" + number));
            }
            cart(() -> spin(400_000));
            tags.get(0).close();
            untagged(() -> spin(100_000));
        }
    }

    /** Young threads hash a new text for each inner tag, while one collection follows another. */
    static void collectAmidTags() {
        char[] text = new char[128];
        Arrays.fill(text, 'x');
        Runnable requests = () -> {
            for (int i = 0; i < 3000; i++) {
                try (Profiler.Tag outer = Profiler.tag("query", "outer");
                        Profiler.Tag inner = Profiler.tag("query", new String(text))) {
                    pay(() -> spin(300));
                }
            }
        };
        while (true) {
            Thread thread = new Thread(requests);
            thread.start();
            while (thread.isAlive()) {
                System.gc();
            }
        }
    }

    static Executor executor(String kind) throws Exception {
        return kind.equals("virtual")
                ? (Executor) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null)
                : Executors.newCachedThreadPool();
    }

    /** Virtual threads take turns on their carriers while they have tags. */
    static void startWork(String kind) throws Exception {
        Executor threads = executor(kind);
        for (int i = 0; i < (kind.equals("virtual") ? 5 : 1); i++) {
            int first = i;
            threads.execute(() -> work(first, kind.equals("virtual") ? Thread::yield : () -> {}));
        }
    }

    static void startWaiting(String kind, Runnable wait) throws Exception {
        Executor threads = executor(kind);
        List<Thread> waiters = new CopyOnWriteArrayList<>();
        for (int i = 0; i < 8; i++) {
            int number = i;
            threads.execute(() -> {
                waiters.add(Thread.currentThread());
                request(number, wait);
            });
        }
        while (waiters.stream().filter(each -> each.getState().name().endsWith("WAITING")).count() < 8) {
            Thread.sleep(10);
        }
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 40; i++) {
            OTHER_LOCALS.add(new ThreadLocal<>());
        }
        switch (args[1]) {
            case "late":
                System.out.println("ready");
                while (System.in.available() == 0) {
                    untagged(() -> spin(400_000));
                }
                startWork(args[0]);
                break;
            case "work":
                startWork(args[0]);
                break;
            case "collect":
                executor(args[0]).execute(Tagged::collectAmidTags);
                break;
            case "sleep":
                startWaiting(args[0], () -> LockSupport.parkNanos(Long.MAX_VALUE / 2));
                break;
            case "lock":
                LOCK.lock();
                startWaiting(args[0], LOCK::lock);
                break;
            default:
                executor(args[0]).execute(Tagged::flood);
        }
        Thread.sleep(200);
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
