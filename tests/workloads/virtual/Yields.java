import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;

/** For each line of input, prints the CPU nanoseconds that one yield of a virtual thread takes. */
public final class Yields {
    static final int THREADS = 100;
    static final int YIELDS = 10_000;

    static long cpuNanos() {
        return ((com.sun.management.OperatingSystemMXBean)
                ManagementFactory.getOperatingSystemMXBean()).getProcessCpuTime();
    }

    static long measure() throws InterruptedException {
        long start = cpuNanos();
        Thread[] threads = new Thread[THREADS];
        for (int i = 0; i < THREADS; i++) {
            threads[i] = Thread.startVirtualThread(() -> {
                for (int round = 0; round < YIELDS; round++) {
                    Thread.yield();
                }
            });
        }
        for (Thread thread : threads) {
            thread.join();
        }
        return (cpuNanos() - start) / (THREADS * YIELDS);
    }

    static long best() throws InterruptedException {
        long least = Long.MAX_VALUE;
        for (int i = 0; i < 5; i++) {
            least = Math.min(least, measure());
        }
        return least;
    }

    public static void main(String[] args) throws Exception {
        best();
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        while (input.readLine() != null) {
            System.out.println("yield " + best());
        }
    }
}
