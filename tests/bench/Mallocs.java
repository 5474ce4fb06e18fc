import java.io.IOException;
import java.lang.reflect.Field;
import sun.misc.Unsafe;

/** Does nothing but allocate and free small native blocks, and counts the pairs of calls. */
public class Mallocs {
    public static void main(String[] arguments) throws IOException, ReflectiveOperationException {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        Unsafe unsafe = (Unsafe) field.get(null);
        Orders orders = new Orders();
        System.out.println("ready");
        while (true) {
            long deadline = orders.nextDeadline();
            long pairs = 0;
            for (; System.nanoTime() < deadline; pairs += 100) {
                for (int i = 0; i < 100; i++) {
                    unsafe.freeMemory(unsafe.allocateMemory(64));
                }
            }
            System.out.println("done " + pairs);
        }
    }
}
