/** Two methods that get inlined into one caller and split its work 3:1. */
public class InlinedSplit {
    static volatile long sink;

    static long three(long seed) {
        for (int i = 0; i < 3000; i++) {
            seed = seed * seed + 7;
        }
        return seed;
    }

    static long one(long seed) {
        for (int i = 0; i < 1000; i++) {
            seed = seed * seed + 7;
        }
        return seed;
    }

    static void both() {
        sink = one(three(sink));
    }

    public static void main(String[] arguments) {
        for (long round = 0;; round++) {
            both();
            if (round == 100000) {
                System.out.println("ready");
            }
        }
    }
}
