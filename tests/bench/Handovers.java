import java.io.IOException;
import java.util.concurrent.locks.LockSupport;

/** Two threads wake each other by turns. The answer to an order is how often. */
public class Handovers {
    static volatile boolean isHelpersTurn;

    public static void main(String[] arguments) throws IOException {
        Thread main = Thread.currentThread();
        Thread helper = new Thread(() -> {
            for (;;) {
                while (!isHelpersTurn) {
                    LockSupport.park(main);
                }
                isHelpersTurn = false;
                LockSupport.unpark(main);
            }
        });
        helper.start();
        Orders orders = new Orders();
        System.out.println("ready");
        for (;;) {
            long count = 0;
            for (long deadline = orders.nextDeadline(); System.nanoTime() < deadline; count++) {
                isHelpersTurn = true;
                LockSupport.unpark(helper);
                while (isHelpersTurn) {
                    LockSupport.park(helper);
                }
            }
            System.out.println("done " + count);
        }
    }
}
