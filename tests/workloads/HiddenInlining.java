/**
 * Spends nearly all its time in {@code divide}, which C2 inlines with no safepoint in it. Only
 * DebugNonSafepoints lets a profiler see that. On a line of input it begins, if args[0] is "wait".
 */
public final class HiddenInlining {
    static volatile long sink;

    static long divide(long value) {
        for (int i = 0; i < 8; i++) {
            value = (value * 0x9e3779b97f4a7c15L + 1) / (3 + (value & 15));
        }
        return value;
    }

    static long round(long value) {
        for (int i = 0; i < 1000; i++) {
            value = divide(value + i);
        }
        return value;
    }

    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        if (args[0].equals("wait")) {
            System.in.read();
        }
        for (int i = 0; i < 20_000; i++) {
            sink = round(sink);
        }
        System.out.println("done");
        if (args[0].equals("wait")) {
            Thread.sleep(Long.MAX_VALUE);
        }
    }
}
