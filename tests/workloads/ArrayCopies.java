import java.util.Arrays;

/** Copies arrays in one inlined method, between two that copy nothing. Takes `range` or `clone`. */
public class ArrayCopies {
    static char[] data = new char[4096];
    static int length = data.length;
    static boolean clones;
    static volatile int sink;

    static int before(int seed) {
        return seed * 31 / (seed | 1) + (seed >>> 3) % (length | 1);
    }

    static char[] duplicate(int seed) {
        return clones ? data.clone() : Arrays.copyOfRange(data, seed & 7, length);
    }

    static int after(char[] text, int seed) {
        int hash = seed;
        for (int i = 0; i < (text.length & 15); i++) {
            hash = hash * 31 + text[i];
        }
        return hash;
    }

    static void round(int seed) {
        int mixed = before(seed);
        sink = after(duplicate(seed), mixed);
    }

    public static void main(String[] arguments) {
        clones = arguments[0].equals("clone");
        for (int i = 0; i < 100_000; i++) {
            round(i);
        }
        System.out.println("ready");
        for (int i = 0; ; i++) {
            round(i);
        }
    }
}
