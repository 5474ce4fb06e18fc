/** Spends args[1] percent of its time in `parse`, and the rest in `render`. args[0] is roughly
 * its seconds of CPU time. */
public final class Shares {
    static volatile long sink = 1;

    /** Unless it is inlined, both callers run the same machine code, at the same speed. */
    static void work() {
        long value = sink;
        for (int i = 0; i < 1000; i++) {
            value = value * 31 + (value >>> 7);
        }
        sink = value;
    }

    static void parse() {
        work();
    }

    static void render() {
        work();
    }

    public static void main(String[] arguments) {
        long rounds = (long) (Double.parseDouble(arguments[0]) * 500_000);
        int percent = Integer.parseInt(arguments[1]);
        for (long round = 0; round < rounds; round++) {
            if (round % 100 < percent) {
                parse();
            } else {
                render();
            }
        }
    }
}
