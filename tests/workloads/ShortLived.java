import java.lang.management.ManagementFactory;
import java.util.TreeMap;

/**
 * Allocates 100,000 arrays of 1,016 bytes at once, in main or as a Java agent. Then main prints what
 * a program can know of how it was started, or with "count" the bytes that the JVM has counted.
 */
public final class ShortLived {
    static volatile Object kept;

    static void allocate() {
        for (int i = 0; i < 100_000; i++) {
            kept = new byte[1000];
        }
    }

    public static void premain(String options) {
        allocate();
    }

    public static void main(String[] args) {
        allocate();
        if (args.length > 0 && args[0].equals("count")) {
            System.out.println(
                    ((com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean())
                            .getThreadAllocatedBytes(Thread.currentThread().getId()));
            return;
        }
        System.out.println(ManagementFactory.getRuntimeMXBean().getInputArguments());
        if (args.length > 0) {
            System.out.println(new TreeMap<>(System.getenv()));
        }
    }
}
