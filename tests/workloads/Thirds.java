import java.io.FileInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.util.concurrent.locks.LockSupport;

/**
 * Beside 100 parked threads, one worker takes turns as args[0] says:
 *
 * <pre>
 * thirds    a third of the time each in first and second, which sleep, and in spin
 * kernel    half in copy, which is nearly all in the kernel, and half in spin
 * restless  very short sleeps, below 300 frames of left or of right
 * reads     reads a pipe that gets a byte every 3 ms
 * </pre>
 */
public final class Thirds {
    static final long PHASE_NS = 100_000_000;
    static volatile long sink;

    static void sleepUntil(long end) {
        for (long left; (left = end - System.nanoTime()) > 0; ) {
            LockSupport.parkNanos(left);
        }
    }

    static void first(long end) {
        sleepUntil(end);
    }

    static void second(long end) {
        sleepUntil(end);
    }

    static void spin(long end) {
        while (System.nanoTime() < end) {
            sink++;
        }
    }

    static void copy(FileInputStream zeros, ByteBuffer buffer, long end) throws IOException {
        while (System.nanoTime() < end) {
            ((java.nio.Buffer) buffer).clear();
            zeros.getChannel().read(buffer);
        }
    }

    static void left(int depth) {
        if (depth > 1) {
            left(depth - 1);
        } else {
            LockSupport.parkNanos(100_000);
        }
    }

    static void right(int depth) {
        if (depth > 1) {
            right(depth - 1);
        } else {
            LockSupport.parkNanos(100_000);
        }
    }

    static void receive(Pipe pipe) throws IOException {
        pipe.source().read(ByteBuffer.allocate(1));
    }

    static void work(String mode, Pipe pipe) {
        try (FileInputStream zeros = new FileInputStream("/dev/zero")) {
            ByteBuffer buffer = ByteBuffer.allocateDirect(8 << 20);
            for (long time = System.nanoTime(); ; ) {
                if (mode.equals("thirds")) {
                    first(time += PHASE_NS);
                    second(time += PHASE_NS);
                    spin(time += PHASE_NS);
                } else if (mode.equals("kernel")) {
                    copy(zeros, buffer, time += PHASE_NS);
                    spin(time += PHASE_NS);
                } else if (mode.equals("restless")) {
                    left(300);
                    right(300);
                } else {
                    receive(pipe);
                }
            }
        } catch (IOException e) {
            throw new IllegalStateException(e);
        }
    }

    static void idle() {
        while (true) {
            LockSupport.park();
        }
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        for (int i = 0; i < 100; i++) {
            Thread thread = new Thread(Thirds::idle, "idle-" + i);
            thread.start();
            while (thread.getState() != Thread.State.WAITING) {
                Thread.yield();
            }
        }
        Pipe pipe = Pipe.open();
        new Thread(() -> work(args[0], pipe), "worker-with-a-long-name").start();
        System.out.println("ready");
        while (args[0].equals("reads")) {
            Thread.sleep(3);
            pipe.sink().write(ByteBuffer.allocate(1));
        }
    }
}
