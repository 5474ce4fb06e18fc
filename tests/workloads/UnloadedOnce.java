import java.lang.management.ManagementFactory;

/** Has a class unloaded, and from then on makes only garbage that dies young. A thread sleeps. */
public class UnloadedOnce {
    static volatile Object sink;

    static void allocate() {
        for (int i = 0; i < 1000; i++) {
            sink = new byte[256];
        }
    }

    public static void main(String[] arguments) throws Exception {
        new Thread(Waiting::parkForGood, "parked").start();
        while (ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount() == 0) {
            new ClassRelay.Loader().define(ClassRelay.template(), 0, 0);
            System.gc();
        }
        for (long end = System.nanoTime() + 1_000_000_000; System.nanoTime() < end;) {
            allocate();
        }
        System.out.println("ready");
        for (;;) {
            allocate();
        }
    }
}
