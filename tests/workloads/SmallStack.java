/**
 * Works by turns in Java and in native code that has hardly any stack. args[0] says how:
 *
 * <pre>
 * fiber        on a fiber's stack of 8 KB
 * tiny fiber   on one of 1 KB
 * carved       on 1 KB within the thread's own stack; aborts if the bytes below it change
 * nearly full  at the very end of the thread's own stack
 * alternate    in Java alone, with an alternate signal stack of 2 KB
 * </pre>
 */
public final class SmallStack {
    static volatile long sink;

    static native void fiber();

    static native void tinyFiber();

    static native void carved();

    static native void nearlyFull();

    static native void setAlternate();

    static void inJava() {
        sink = Split.spin(sink | 1, 500_000);
    }

    static void turn(String way) {
        inJava();
        switch (way) {
            case "fiber": fiber(); break;
            case "tiny fiber": tinyFiber(); break;
            case "carved": carved(); break;
            case "nearly full": nearlyFull(); break;
            default: break;
        }
    }

    public static void main(String[] args) {
        System.loadLibrary("small_stack");
        if (args[0].equals("alternate")) {
            setAlternate();
        }
        turn(args[0]);
        System.out.println("ready");
        for (;;) {
            turn(args[0]);
        }
    }
}
