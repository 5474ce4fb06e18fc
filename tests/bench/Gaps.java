import java.io.IOException;

/** Spins 100 frames deep, and counts the gaps in its own running by their length. */
public class Gaps {
    static final int BIN_NS = 100;
    static final int SHORTEST_GAP_NS = 1000;
    static final long LONGEST_SPIN_NS = 5000000;
    static long[] bins;
    static long state = 1;

    static void spin(long deadline) {
        for (long before = System.nanoTime(); before < deadline;) {
            // Keeps most samples in Java code and out of the clock.
            for (int i = 0; i < 100; i++) {
                state = state * 6364136223846793005L + (state >>> 29);
            }
            long now = System.nanoTime();
            if (now - before >= SHORTEST_GAP_NS) {
                bins[(int) Math.min((now - before) / BIN_NS, bins.length - 1)]++;
            }
            before = now;
        }
    }

    static void descend(int depth, long deadline) {
        if (depth > 1) {
            descend(depth - 1, deadline);
        } else {
            spin(deadline);
        }
    }

    public static void main(String[] arguments) throws IOException {
        Orders orders = new Orders();
        System.out.println("ready");
        while (true) {
            long deadline = orders.nextDeadline();
            bins = new long[10000];
            for (long now; (now = System.nanoTime()) < deadline;) {
                descend(98, Math.min(deadline, now + LONGEST_SPIN_NS));
            }
            StringBuilder answer = new StringBuilder("done");
            for (int i = 0; i < bins.length; i++) {
                if (bins[i] > 0) {
                    answer.append(' ').append(i * BIN_NS).append(':').append(bins[i]);
                }
            }
            System.out.println(answer);
        }
    }
}
