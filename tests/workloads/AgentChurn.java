import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.function.LongUnaryOperator;

/**
 * Keeps a JVM in the states that are hardest to walk: it loads classes, runs them hot through one
 * call site, deoptimises them and unloads them, while threads come and go and overflow their
 * stacks. It first loads args[0] classes that stay, and then only spins if args[1] is
 * "busy", or sleeps if it is "idle".
 */
public final class AgentChurn {
    static volatile long sink;
    static volatile int surprise;

    public static final class Guest implements LongUnaryOperator {
        @Override
        public long applyAsLong(long value) {
            if (value == -1) {
                return String.valueOf(value).hashCode();
            }
            return first(value) + second(value);
        }

        long first(long value) {
            return third(value) * 31;
        }

        long second(long value) {
            return new long[(int) (value & 7) + 1].length + fourth(value);
        }

        long third(long value) {
            return value ^ value << 13;
        }

        synchronized long fourth(long value) {
            return value >>> 7;
        }
    }

    static final class Loader extends ClassLoader {
        /** Defines Guest under another name of the same length. */
        Class<?> define(byte[] template, int number) throws IOException {
            String name = String.format("AgentChurn$%05x", number & 0xfffff);
            byte[] bytes = new String(template, "ISO-8859-1").replace("AgentChurn$Guest", name)
                    .getBytes("ISO-8859-1");
            return defineClass(name, bytes, 0, bytes.length);
        }
    }

    static byte[] readGuest() throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (InputStream input = AgentChurn.class.getResourceAsStream("AgentChurn$Guest.class")) {
            for (int next; (next = input.read()) >= 0;) {
                bytes.write(next);
            }
        }
        return bytes.toByteArray();
    }

    static int overflow(int depth) {
        return overflow(depth + 1) + 1;
    }

    static void misbehave() {
        try {
            overflow(0);
        } catch (StackOverflowError expected) {
            surprise++;
        }
    }

    static void runHot(LongUnaryOperator guest, MethodHandle handle) throws Throwable {
        long sum = 0;
        for (int i = 0; i < 30_000; i++) {
            sum += guest.applyAsLong(i) + (long) handle.invokeExact(guest, (long) i);
        }
        sink = sum + guest.applyAsLong(-1);
    }

    public static void main(String[] args) throws Throwable {
        byte[] template = readGuest();
        Loader resident = new Loader();
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            Class.forName(resident.define(template, i).getName(), true, resident);
        }
        MethodHandle handle = MethodHandles.lookup().findVirtual(LongUnaryOperator.class,
                "applyAsLong", MethodType.methodType(long.class, long.class));
        System.out.println("ready");
        while (args.length > 1 && args[1].equals("busy")) {
            sink = Split.spin(sink | 1, 20_011);
        }
        if (args.length > 1) {
            Thread.sleep(Long.MAX_VALUE);
        }
        for (int round = 1; resident.getParent() != null; round++) {
            Class<?> guest = new Loader().define(template, round);
            runHot((LongUnaryOperator) guest.getDeclaredConstructor().newInstance(), handle);
            if (round % 10 == 0) {
                new Thread(null, AgentChurn::misbehave, "short-lived", 256 * 1024).start();
            }
            if (round % 100 == 0) {
                System.gc();
                System.out.println("round " + round);
            }
        }
    }
}
