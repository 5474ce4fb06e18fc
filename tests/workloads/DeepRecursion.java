/** Spins below as many frames of `descend` as its argument says. */
public class DeepRecursion {
    static volatile long sink;

    static void spin() {
        for (int i = 0; i < 1000000; i++) {
            sink++;
        }
    }

    static void descend(int depth) {
        if (depth > 1) {
            descend(depth - 1);
        } else {
            spin();
        }
    }

    public static void main(String[] arguments) {
        int depth = Integer.parseInt(arguments[0]);
        System.out.println("ready");
        while (true) {
            descend(depth);
        }
    }
}
