import java.util.concurrent.locks.LockSupport;

/** Parks as many threads as its argument says, for good. */
public class ParkedThreads {
    public static void main(String[] arguments) {
        for (int i = Integer.parseInt(arguments[0]); i > 0; i--) {
            new Thread(() -> {
                while (true) {
                    LockSupport.park();
                }
            }, "parked-" + i).start();
        }
        System.out.println("ready");
    }
}
