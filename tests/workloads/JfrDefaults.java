import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import jdk.jfr.Configuration;
import jdk.jfr.Recording;

/**
 * Does a known amount of everything that a JFR file makes easy to miscount, under the JDK's default
 * settings. Needs JDK 14 or later. Arguments: the file to write, then settings to change as
 * NAME=VALUE.
 */
public class JfrDefaults {
    static volatile Object sink;

    /** An Error whose constructor makes another. */
    static class Nested extends Error {
        private static final long serialVersionUID = 1;

        Nested() {
            super(new LinkageError());
        }
    }

    public static void main(String[] arguments) throws Exception {
        Map<String, String> settings = Configuration.getConfiguration("default").getSettings();
        for (int i = 1; i < arguments.length; i++) {
            settings.put(arguments[i].split("=")[0], arguments[i].split("=")[1]);
        }
        try (Recording recording = new Recording(settings)) {
            recording.start();
            // First, and so few that JDK 25's throttle keeps them all.
            makeErrors();
            for (int i = 0; i < 3; i++) {
                traced();
            }
            idle();
            contend();
            makeExceptions();
            for (int flushes = 0; flushes < 2; flushes++) {
                long size = chunkSize();
                while (chunkSize() == size) {
                    compute();
                }
            }
            recording.stop();
            recording.dump(Paths.get(arguments[0]));
        }
    }

    static void makeErrors() {
        sink = new AssertionError("with a message");
        sink = new Error();
        sink = new Nested();
        sink = new OutOfMemoryError();
    }

    static void makeExceptions() {
        for (int i = 0; i < 5000; i++) {
            sink = new IllegalStateException();
        }
    }

    static void traced() throws InterruptedException {
        Thread.sleep(1);
    }

    static void idle() throws InterruptedException {
        new LinkedBlockingQueue<Object>().poll(150, TimeUnit.MILLISECONDS);
    }

    static void contend() throws InterruptedException {
        ReentrantLock lock = new ReentrantLock();
        Thread owner = new Thread(lock::lock);
        owner.start();
        owner.join();
        lock.tryLock(150, TimeUnit.MILLISECONDS);
    }

    /** What the header of the newest chunk says. The JDK brings it up to date at each flush. */
    static long chunkSize() throws IOException {
        File[] chunks = new File(System.getProperty("jdk.jfr.repository")).listFiles();
        Arrays.sort(chunks);
        try (RandomAccessFile chunk = new RandomAccessFile(chunks[chunks.length - 1], "r")) {
            chunk.seek(8);
            return chunk.readLong();
        }
    }

    static void compute() {
        long sum = 0;
        for (int i = 0; i < 100_000; i++) {
            sum += Long.toString(sum + i).length();
        }
        sink = sum;
    }
}
