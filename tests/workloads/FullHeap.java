import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;

/**
 * Uses its memory as args[0] says, prints "ready", and spins without allocating. On a line of input
 * it lets go of all that it kept, collects, and prints "freed".
 *
 * <pre>
 * small      fills the heap with small objects, until OutOfMemoryError
 * humongous  the same, after arrays of just over half a G1 region of 1 MB
 * classes    fills Metaspace, which needs -XX:MaxMetaspaceSize
 * idle       keeps nothing
 * busy       keeps a quarter of the heap, and makes garbage instead of spinning
 * measure    on a line of input, prints "allocated" and how many bytes fitted, instead of "freed"
 * </pre>
 */
public final class FullHeap {
    static final FileOutputStream OUT = new FileOutputStream(FileDescriptor.out);
    static final FileInputStream IN = new FileInputStream(FileDescriptor.in);
    static final byte[] READY = "ready\n".getBytes();
    static final byte[] FREED = "freed\n".getBytes();
    static final int MEASURE_BYTES = 4000;
    /** An array's header, and its link in the list. */
    static final int OVERHEAD_BYTES = 40;

    static volatile Object[] kept;
    static volatile Object garbage;
    static volatile long sink;

    static void keep(Object object) {
        kept = new Object[] {kept, object};
    }

    /** Returns whether anything fitted. */
    static boolean fill(int arrayBytes) {
        Object[] before = kept;
        try {
            while (true) {
                keep(arrayBytes == 0 ? null : new byte[arrayBytes]);
            }
        } catch (OutOfMemoryError full) {
            return kept != before;
        }
    }

    static void fillHeap() {
        fill(1000);
        // A collector can give up while it still has garbage to find.
        while (fill(0)) {
            sink++;
        }
    }

    static final class CopyLoader extends ClassLoader {
        CopyLoader(byte[] classFile) {
            defineClass(null, classFile, 0, classFile.length);
        }
    }

    /** Each class loader has chunks of its own. An attach takes from the boot loader's. */
    static void fillMetaspace() throws IOException {
        Path list = Paths.get(System.getProperty("java.home"), "lib", "classlist");
        String[] names = new String(Files.readAllBytes(list)).replace('/', '.').split("\n");
        loadBootClass("no.such.Class");
        byte[] classFile = Files.readAllBytes(
            Paths.get(System.getProperty("java.class.path"), "FullHeap.class"));
        try {
            while (true) {
                keep(new CopyLoader(classFile));
            }
        } catch (OutOfMemoryError full) {
            int failures = 0;
            for (int i = 0; i < names.length && failures < 3; i++) {
                failures += loadBootClass(names[i]) ? 0 : 1;
            }
        }
    }

    /** Returns false if there was no room. */
    static boolean loadBootClass(String name) {
        try {
            Class.forName(name, false, null);
        } catch (ClassNotFoundException | LinkageError | OutOfMemoryError e) {
            return !(e instanceof OutOfMemoryError);
        }
        return true;
    }

    static void spin(boolean makesGarbage, long rounds) {
        for (long round = 0; round < rounds; round++) {
            sink = sink * 31 + round;
            if (makesGarbage) {
                garbage = new byte[100];
            }
        }
    }

    /** Epsilon frees nothing, so the digits need a place that is there already. */
    static void measure() throws IOException {
        byte[] line = "allocated 0000000000\n".getBytes();
        fill(MEASURE_BYTES);
        long bytes = 0;
        for (Object[] link = kept; link != null; link = (Object[]) link[0]) {
            bytes += MEASURE_BYTES + OVERHEAD_BYTES;
        }
        for (int i = line.length - 2; bytes > 0; i--, bytes /= 10) {
            line[i] += (byte) (bytes % 10);
        }
        OUT.write(line);
    }

    static void awaitInput(boolean measures) {
        try {
            boolean hasLine = IN.read() >= 0;
            if (hasLine && measures) {
                measure();
            } else if (hasLine) {
                kept = null;
                System.gc();
                OUT.write(FREED);
            }
        } catch (IOException e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] args) throws IOException {
        boolean busy = args[0].equals("busy");
        // A first call can allocate, to link its method.
        OUT.write(READY, 0, 0);
        OUT.write(new byte[0]);
        spin(false, 1);
        Thread reader = new Thread(() -> awaitInput(args[0].equals("measure")), "reader");
        reader.setDaemon(true);
        reader.start();
        while (reader.isAlive() && !isInNativeCode(reader)) {
            Thread.yield();
        }

        switch (args[0]) {
        case "humongous":
            fill(513 * 1024);
            // JDK 25's Parallel collects for each object that goes into what those have left.
            fill(20 * 1024);
            fillHeap();
            break;
        case "small":
            fillHeap();
            break;
        case "classes":
            fillMetaspace();
            break;
        case "busy":
            for (long left = Runtime.getRuntime().maxMemory() / 4; left > 0; left -= 1000) {
                keep(new byte[1000]);
            }
            break;
        case "idle":
        case "measure":
            break;
        default:
            throw new IllegalArgumentException(args[0]);
        }
        OUT.write(READY);
        spin(busy, Long.MAX_VALUE);
    }

    static boolean isInNativeCode(Thread thread) {
        StackTraceElement[] frames = thread.getStackTrace();
        return frames.length > 0 && frames[0].isNativeMethod()
            && frames[0].getMethodName().startsWith("read");
    }
}
