import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.function.LongUnaryOperator;

/**
 * Spends nearly all its time in {@code Slow.mix}, which C2 inlines with no safepoint in it. args[0]
 * says how it is reached: "static", "virtual", "interface", through a constant "lambda" or method
 * "handle", or "late", where its result is first used after a real call. With "archived", the time
 * is in methods of Long instead, which come from the JDK's CDS archive. Prints "ready" once it has
 * run long enough to be compiled.
 */
public final class WarmInlining {
    interface Mixer {
        long apply(long value);
    }

    abstract static class Base {
        abstract long step(long value);
    }

    static final class Slow extends Base implements Mixer {
        static long mix(long value) {
            for (int i = 0; i < 8; i++) {
                value = (value * 0x9e3779b97f4a7c15L + 1) / (3 + (value & 15));
            }
            return value;
        }

        @Override
        long step(long value) {
            return mix(value);
        }

        @Override
        public long apply(long value) {
            return mix(value);
        }
    }

    static volatile long sink;
    static long[] table = new long[64];
    static Base base = new Slow();
    static Mixer mixer = new Slow();

    static final LongUnaryOperator LAMBDA = Slow::mix;
    static final MethodHandle HANDLE = findMix();

    static MethodHandle findMix() {
        try {
            return MethodHandles.lookup().findStatic(
                    Slow.class, "mix", MethodType.methodType(long.class, long.class));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static long lookUp(long value) {
        return value + table[(int) (value & 63)];
    }

    static void called() {}

    static long roundStatic(long value) {
        for (int i = 0; i < 500; i++) {
            value = lookUp(Slow.mix(value + i));
        }
        return value;
    }

    static long roundVirtual(long value) {
        for (int i = 0; i < 500; i++) {
            value = lookUp(base.step(value + i));
        }
        return value;
    }

    static long roundInterface(long value) {
        for (int i = 0; i < 500; i++) {
            value = lookUp(mixer.apply(value + i));
        }
        return value;
    }

    static long roundLambda(long value) {
        for (int i = 0; i < 500; i++) {
            value = LAMBDA.applyAsLong(value + i);
        }
        return value;
    }

    static long roundHandle(long value) throws Throwable {
        for (int i = 0; i < 500; i++) {
            value = (long) HANDLE.invokeExact(value + i);
        }
        return value;
    }

    static long roundLate(long value) {
        for (int i = 0; i < 500; i++) {
            long mixed = Slow.mix(value + i);
            called();
            called();
            value = lookUp(mixed);
        }
        return value;
    }

    static long roundArchived(long value) {
        for (int i = 0; i < 500; i++) {
            value = Long.rotateLeft(Long.rotateRight(value + i, i), Long.hashCode(value));
            value = Long.rotateLeft(Long.rotateRight(value + i, i), Long.hashCode(value));
        }
        return value;
    }

    static long round(String way, long value) throws Throwable {
        switch (way) {
            case "static": return roundStatic(value);
            case "virtual": return roundVirtual(value);
            case "interface": return roundInterface(value);
            case "lambda": return roundLambda(value);
            case "handle": return roundHandle(value);
            case "archived": return roundArchived(value);
            default: return roundLate(value);
        }
    }

    public static void main(String[] args) throws Throwable {
        for (long i = 0; ; i++) {
            sink = round(args[0], sink);
            if (i == 6_000) {
                System.out.println("ready");
            }
        }
    }
}
