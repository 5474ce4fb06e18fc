import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.security.MessageDigest;
import java.util.zip.CRC32;

/**
 * Spends its time where frames are irregular: in stubs, intrinsics, megamorphic calls, method
 * handles and exceptions. `main` calls each activity, and each has callees of its own.
 */
public class StubLoop {
    interface Shape {
        int sides();
    }

    abstract static class Polygon implements Shape {
        abstract int corners();
    }

    static class Three extends Polygon {
        public int sides() { return 3; }
        int corners() { return 3; }
    }

    static class Four extends Polygon {
        public int sides() { return 4; }
        int corners() { return 4; }
    }

    static class Five extends Polygon {
        public int sides() { return 5; }
        int corners() { return 5; }
    }

    static final Polygon[] POLYGONS = {new Three(), new Four(), new Five()};
    static final Shape[] SHAPES = {new Three(), new Four(), new Five()};
    static final RuntimeException READY_MADE = new IllegalStateException();
    static byte[] from = new byte[16384];
    static byte[] to = new byte[16384];
    static MethodHandle[] handles;
    static volatile long sink;

    static void clock() {
        for (int i = 0; i < 200; i++) {
            sink += System.nanoTime();
        }
    }

    static void copy() {
        for (int i = 0; i < 40; i++) {
            System.arraycopy(from, i, to, 0, to.length - i);
        }
    }

    static void build() {
        StringBuilder text = new StringBuilder();
        for (int i = 0; i < 300; i++) {
            text.append("number ").append(i);
        }
        sink += text.toString().hashCode();
    }

    static void checksum() {
        CRC32 crc = new CRC32();
        for (int i = 0; i < 10; i++) {
            crc.update(from, 0, from.length);
        }
        sink += crc.getValue();
    }

    static void digest(MessageDigest digest) {
        digest.update(from, 0, 4096);
        sink += digest.digest()[0];
    }

    static void power() {
        double sum = 0;
        for (int i = 1; i < 100; i++) {
            sum += Math.pow(i, 1.3) + Math.sin(i) + Math.log(i);
        }
        sink += (long) sum;
    }

    static void callVirtual() {
        int sum = 0;
        for (int i = 0; i < 2000; i++) {
            sum += POLYGONS[i % 3].corners();
        }
        sink += sum;
    }

    static void callInterface() {
        int sum = 0;
        for (int i = 0; i < 2000; i++) {
            sum += SHAPES[i % 3].sides();
        }
        sink += sum;
    }

    static int twice(int number) {
        return 2 * number;
    }

    static int thrice(int number) {
        return 3 * number;
    }

    static void callHandle() throws Throwable {
        int sum = 0;
        for (int i = 0; i < 1000; i++) {
            sum += (int) handles[i & 1].invokeExact(i);
        }
        sink += sum;
    }

    static int thrower(int depth, boolean fresh) {
        if (depth == 0) {
            throw fresh ? new IllegalStateException() : READY_MADE;
        }
        return thrower(depth - 1, fresh) + 1;
    }

    static void catcher() {
        for (int i = 0; i < 4; i++) {
            try {
                sink += thrower(4, i == 0);
            } catch (IllegalStateException expected) {
                sink++;
            }
        }
    }

    public static void main(String[] arguments) throws Throwable {
        MethodType type = MethodType.methodType(int.class, int.class);
        handles = new MethodHandle[] {
            MethodHandles.lookup().findStatic(StubLoop.class, "twice", type),
            MethodHandles.lookup().findStatic(StubLoop.class, "thrice", type),
        };
        MessageDigest digest = MessageDigest.getInstance("SHA-256");
        System.out.println("ready");
        while (true) {
            clock();
            copy();
            build();
            checksum();
            digest(digest);
            power();
            callVirtual();
            callInterface();
            callHandle();
            catcher();
        }
    }
}
