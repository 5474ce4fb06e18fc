/** Splits its CPU time 3:1 between {@code heavy} and {@code light}. Runs for args[0] seconds. */
public final class Split {
    static volatile long sink;

    static long spin(long value, int rounds) {
        for (int i = 0; i < rounds; i++) {
            value ^= value << 13;
            value ^= value >>> 7;
            value ^= value << 17;
        }
        return value;
    }

    static void heavy() {
        for (int i = 0; i < 3; i++) {
            sink = spin(sink | 1, 20_011);
        }
    }

    static void light() {
        sink = spin(sink | 1, 20_011);
    }

    public static void main(String[] args) {
        long end = System.nanoTime() + (long) (Double.parseDouble(args[0]) * 1e9);
        for (int round = 0; System.nanoTime() < end; round++) {
            heavy();
            light();
            if (round == 1000) {
                System.out.println("ready");
            }
        }
    }
}
