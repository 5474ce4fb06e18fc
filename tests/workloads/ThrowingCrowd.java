import java.io.File;

/**
 * ThrowingCrowd THREADS ROUNDS FILE: many threads that create exceptions at once.
 *
 * <p>Until FILE exists, it creates one now and then in warmUp. Then thread N, named depth-N, creates
 * ROUNDS of them below N frames of descend, of a class that tells whether N is odd.
 */
public final class ThrowingCrowd extends Thread {
    static volatile Throwable sink;
    final int depth;
    final int rounds;

    ThrowingCrowd(int depth, int rounds) {
        super("depth-" + depth);
        this.depth = depth;
        this.rounds = rounds;
    }

    static void warmUp() {
        sink = new IllegalStateException();
        sink = new ArithmeticException();
    }

    void descend(int left) {
        if (left > 1) {
            descend(left - 1);
            return;
        }
        for (int i = 0; i < rounds; i++) {
            sink = depth % 2 == 1 ? new IllegalStateException() : new ArithmeticException();
        }
    }

    @Override
    public void run() {
        descend(depth);
    }

    public static void main(String[] args) throws InterruptedException {
        Thread[] threads = new Thread[Integer.parseInt(args[0])];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = new ThrowingCrowd(i + 1, Integer.parseInt(args[1]));
        }
        System.out.println("ready");
        while (!new File(args[2]).exists()) {
            warmUp();
            Thread.sleep(100);
        }
        for (Thread thread : threads) {
            thread.start();
        }
        for (Thread thread : threads) {
            thread.join();
        }
        System.out.println("done");
        Thread.sleep(Long.MAX_VALUE);
    }
}
