/** Gives its thread a name, and computes for about a tenth of a second under -Xint. */
public final class Brief {
    static long sink;

    static void compute() {
        for (int i = 0; i < 5_000_000; i++) {
            sink += i;
        }
    }

    public static void main(String[] args) {
        Thread.currentThread().setName(args[0]);
        compute();
    }
}
