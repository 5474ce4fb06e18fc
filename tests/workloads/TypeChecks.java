import java.io.Serializable;
import java.util.ArrayList;
import java.util.RandomAccess;

/**
 * Spends its time in type checks and conversions, around whose slow paths compiled code pushes
 * registers. Calls go from {@code main} through {@code checks} or {@code others} to one leaf.
 */
public class TypeChecks {
    static Object list = new ArrayList<String>();
    static Object[] texts = {"a", "b"};
    static Object[] lists = {list, list};
    static Object[] comparables = new Comparable<?>[2];
    static Object[] serializables = new Serializable[2];
    static Object[] objects = new Object[2];
    static volatile double huge = 1e30;
    static volatile long sink;

    static void test() {
        sink = (list instanceof RandomAccess ? 1 : 0) + (list instanceof Cloneable ? 1 : 0)
                + (list instanceof Runnable ? 1 : 0);
    }

    static void store() {
        comparables[0] = texts[0];
        serializables[0] = texts[1];
    }

    static void copy() {
        System.arraycopy(texts, 0, objects, 0, 2);
        System.arraycopy(texts, 0, comparables, 0, 2);
        System.arraycopy(lists, 0, serializables, 0, 2);
    }

    static void convert() {
        sink = (int) huge + (long) huge;
    }

    static void checks() {
        test();
        store();
    }

    static void others() {
        copy();
        convert();
    }

    public static void main(String[] arguments) {
        for (int i = 0;; i++) {
            checks();
            others();
            if (i == 300000) {
                System.out.println("ready");
            }
        }
    }
}
