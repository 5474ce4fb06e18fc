import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;

/**
 * Has two methods of one shape compiled in turns, each to where the other was. Their code refers to
 * a call site's target, so a single collection frees it once that target is dead. Only `left` calls
 * `stepLeft`, and only `right` calls `stepRight`.
 */
public class Retargeted {
    static final MutableCallSite LEFT = new MutableCallSite(newTarget());
    static final MutableCallSite RIGHT = new MutableCallSite(newTarget());
    static volatile Object seen;
    static volatile int sum;

    static MethodHandle newTarget() {
        return MethodHandles.constant(Object.class, new Object());
    }

    static int stepLeft(int x) {
        seen = LEFT.getTarget();
        for (int i = 0; i < 300; i++) {
            x = x * 31 + (x >>> 7);
        }
        return x;
    }

    static int stepRight(int x) {
        seen = RIGHT.getTarget();
        for (int i = 0; i < 300; i++) {
            x = x * 31 + (x >>> 7);
        }
        return x;
    }

    static void left(long endNanos) {
        while (System.nanoTime() < endNanos) {
            sum = stepLeft(sum);
        }
    }

    static void right(long endNanos) {
        while (System.nanoTime() < endNanos) {
            sum = stepRight(sum);
        }
    }

    static void free(MutableCallSite site) {
        site.setTarget(newTarget());
        seen = null;
        System.gc();
    }

    /** Lets the collector catch up, so that it sees one collection at a time. */
    static void spin() {
        long endNanos = System.nanoTime() + 70_000_000;
        while (System.nanoTime() < endNanos) {
            sum++;
        }
    }

    public static void main(String[] arguments) {
        System.out.println("ready");
        for (;;) {
            left(System.nanoTime() + 9_000_000);
            free(LEFT);
            right(System.nanoTime() + 9_000_000);
            spin();
            free(RIGHT);
            spin();
        }
    }
}
