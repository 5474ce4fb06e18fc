/** Renames its thread for each task of a few milliseconds. The names differ only at their end. */
public final class Renaming {
    static volatile long sink;

    static void odd() {
        sink = Split.spin(sink | 1, 1_000_003);
    }

    static void even() {
        sink = Split.spin(sink | 1, 1_000_003);
    }

    public static void main(String[] args) {
        new Thread(() -> {
            for (int round = 0; ; round++) {
                Thread.currentThread().setName("request-handler-of-the-shop: odd");
                odd();
                Thread.currentThread().setName("request-handler-of-the-shop: even");
                even();
                if (round == 20) {
                    System.out.println("ready");
                }
            }
        }).start();
    }
}
