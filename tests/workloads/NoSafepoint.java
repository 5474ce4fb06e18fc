/**
 * Holds up a safepoint for args[0] squared rounds of a loop. Needs -XX:+UseSerialGC, under which counted loops do not poll,
 * and -Xcomp for {@code spin}.
 */
public final class NoSafepoint {
    static volatile long sink;

    static long spin(long value, int rounds) {
        for (int i = 0; i < rounds; i++) {
            for (int j = 0; j < rounds; j++) {
                value = value * 31 ^ value >>> 7;
            }
        }
        return value;
    }

    public static void main(String[] args) throws Exception {
        int rounds = Integer.parseInt(args[0]);
        new Thread(() -> sink = spin(sink + 1, rounds)).start();
        Thread.sleep(500);
        System.out.println("ready");
        System.gc();
        System.out.println("collected");
        System.in.read();
    }
}
