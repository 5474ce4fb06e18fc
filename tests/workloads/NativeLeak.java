import java.util.Random;
import java.util.Scanner;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/**
 * For each number that it reads, serves that many requests. Each leaks a little in JNI code, and
 * uses an Inflater that allocates far more and frees it.
 */
public class NativeLeak {
    static final int LEAKED_BYTES = 3000;
    static final byte[] packed = new byte[16384];
    static final byte[] piece = new byte[4096];

    static native void remember(int bytes);

    static void unpack() throws Exception {
        Inflater inflater = new Inflater();
        inflater.setInput(packed);
        while (!inflater.finished()) {
            inflater.inflate(piece);
        }
        inflater.end();
    }

    static void serve() throws Exception {
        unpack();
        remember(LEAKED_BYTES);
    }

    /** All at once, so that each needs a new stack. */
    static void runThreads(int count) throws InterruptedException {
        Thread[] threads = new Thread[count];
        synchronized (threads) {
            for (int i = 0; i < count; i++) {
                threads[i] = new Thread(() -> {
                    synchronized (threads) {
                        threads.notifyAll();
                    }
                });
                threads[i].start();
            }
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.loadLibrary("native_leak");
        byte[] text = new byte[2 * piece.length];
        Random random = new Random(1);
        for (int i = 0; i < text.length; i++) {
            text[i] = (byte) random.nextInt(4);
        }
        Deflater deflater = new Deflater();
        deflater.setInput(text);
        deflater.finish();
        deflater.deflate(packed);
        deflater.end();
        System.out.println("ready");
        for (Scanner input = new Scanner(System.in); input.hasNextInt();) {
            int count = input.nextInt();
            for (int i = 0; i < count; i++) {
                serve();
            }
            runThreads(count / 1000);
            System.out.println("leaked " + (long) count * LEAKED_BYTES);
        }
    }
}
