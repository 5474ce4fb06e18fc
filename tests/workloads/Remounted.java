import java.lang.reflect.Method;

/**
 * A virtual thread that yields at the end of a long call chain and then works there, with most of
 * its frames left in the heap. It takes turns between two chains: `left` has 150 frames of
 * `descend` above it and works in `workLeft`; `right` has 100 and works in `workRight`. The
 * argument is how many steps it works after each yield.
 */
public class Remounted {
    static volatile long sink;
    static int steps;

    static void workLeft() {
        for (int i = 0; i < steps; i++) {
            sink++;
        }
    }

    static void workRight() {
        for (int i = 0; i < steps; i++) {
            sink--;
        }
    }

    static void descend(int depth, boolean left) {
        if (depth > 1) {
            descend(depth - 1, left);
            return;
        }
        Thread.yield();
        if (left) {
            workLeft();
        } else {
            workRight();
        }
    }

    static void left() {
        descend(150, true);
    }

    static void right() {
        descend(100, false);
    }

    static void takeTurns() {
        System.out.println("ready");
        while (true) {
            left();
            right();
        }
    }

    public static void main(String[] arguments) throws Exception {
        steps = Integer.parseInt(arguments[0]);
        Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        ((Thread) start.invoke(null, (Runnable) Remounted::takeTurns)).join();
    }
}
