/**
 * Threads with long names that allocate, so that the collector moves their objects. Each line of
 * input renames the first of them.
 */
public class LongNames {
    static volatile Object sink;

    static void allocate() {
        while (true) {
            sink = new byte[1000];
        }
    }

    static Thread start(String name) {
        Thread thread = new Thread(LongNames::allocate, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    public static void main(String[] arguments) throws Exception {
        Thread renamed = start(new String("a name far longer than the kernel keeps".toCharArray()));
        start(new String("größer als fünfzehn Bytes \uD83D\uDD25".toCharArray()));
        for (int i = 0; i < 3; i++) {
            System.gc();
        }
        System.out.println("ready");
        for (int round = 1; System.in.read() >= 0; round++) {
            renamed.setName("renamed from another thread, round " + round);
            System.out.println("renamed");
        }
    }
}
