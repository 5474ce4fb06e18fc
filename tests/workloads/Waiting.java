import java.util.concurrent.locks.LockSupport;

/** args[0] threads that park for good, and one that works 30 % and sleeps 70 % of args[1] ms. */
public final class Waiting {
    static volatile long sink;

    static void work(long end) {
        while (System.nanoTime() < end) {
            sink = Split.spin(sink | 1, 1000);
        }
    }

    static void rest(long end) throws InterruptedException {
        Thread.sleep(Math.max(0, (end - System.nanoTime()) / 1_000_000));
    }

    static void parkForGood() {
        while (true) {
            LockSupport.park();
        }
    }

    public static void main(String[] args) throws InterruptedException {
        Thread[] parked = new Thread[Integer.parseInt(args[0])];
        for (int i = 0; i < parked.length; i++) {
            parked[i] = new Thread(null, Waiting::parkForGood, "parked-" + i, 256 * 1024);
            parked[i].start();
        }
        for (Thread thread : parked) {
            while (thread.getState() != Thread.State.WAITING) {
                Thread.sleep(1);
            }
        }
        System.out.println("ready");
        long period = Long.parseLong(args[1]) * 1_000_000;
        for (long start = System.nanoTime(); ; start += period) {
            work(start + period * 3 / 10);
            rest(start + period);
        }
    }
}
