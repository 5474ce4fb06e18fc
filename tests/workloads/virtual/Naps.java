/** After a line of input, virtual threads without names allocate, and nap in Object.wait. */
public final class Naps {
    static volatile Object sink;

    static void nap() {
        for (int i = 0; i < 100; i++) {
            sink = new byte[100_000];
        }
        Object own = new Object();
        synchronized (own) {
            try {
                own.wait(50);
            } catch (InterruptedException impossible) {
                throw new AssertionError(impossible);
            }
        }
    }

    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        System.in.read();
        for (int i = 0; i < 5; i++) {
            Thread.startVirtualThread(Naps::nap).join();
        }
        System.out.println("done");
        System.in.read();
        System.in.read();
    }
}
