/** Computes, calls Java back and sleeps, all from a native function whose frame has 320 KB. */
public final class LargeFrame {
    static volatile long sink;

    static native void enter();

    static void back() {
        sink = Split.spin(sink | 1, 500_000);
    }

    public static void main(String[] args) {
        System.loadLibrary("large_frame");
        enter();
        System.out.println("ready");
        for (;;) {
            enter();
        }
    }
}
