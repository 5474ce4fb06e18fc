import asprof.Profiler;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Prints the nanoseconds of this thread's CPU that setting and closing a tag add to a step of work. */
public final class TagCost {
    static final int STEPS = 2_000_000;
    static final String[] VALUES = {"/cart", "/pay", "/search", "/login"};
    static long sink;

    static void bare() {
        for (int i = 0; i < STEPS; i++) {
            sink = sink * 31 + VALUES[i & 3].length();
        }
    }

    static void tagged() {
        for (int i = 0; i < STEPS; i++) {
            try (Profiler.Tag tag = Profiler.tag("endpoint", VALUES[i & 3])) {
                sink = sink * 31 + VALUES[i & 3].length();
            }
        }
    }

    static double time(Runnable steps) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long start = threads.getCurrentThreadCpuTime();
        steps.run();
        return (double) (threads.getCurrentThreadCpuTime() - start) / STEPS;
    }

    /** One figure for each line of input. */
    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 20; i++) {
            bare();
            tagged();
        }
        // As in a service, the thread's tags are then in the old generation.
        System.gc();
        for (int i = 0; i < 10; i++) {
            tagged();
        }
        System.out.println("ready");
        while (System.in.read() >= 0) {
            double sum = 0;
            for (int i = 0; i < 5; i++) {
                sum += time(TagCost::tagged) - time(TagCost::bare);
            }
            System.out.println("ns " + sum / 5);
        }
    }
}
