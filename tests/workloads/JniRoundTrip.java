/** Java calls C, which calls Java, which calls C again. */
public class JniRoundTrip {
    static volatile long sink;

    static native void goOut();

    static native long spinOutside(long seed);

    static void comeBack() {
        sink = spinOutside(sink);
        for (int i = 0; i < 100; i++) {
            sink++;
        }
    }

    public static void main(String[] arguments) {
        System.loadLibrary("roundtrip");
        System.out.println("ready");
        while (true) {
            goOut();
        }
    }
}
