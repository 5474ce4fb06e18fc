import java.io.RandomAccessFile;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Paths;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import jdk.jfr.Recording;

/**
 * Causes every kind of event that a profile can be made of, and has the JDK record them, in several
 * chunks, to the file that its argument names. Without an argument it goes on for ever.
 */
public class JfrEvents {
    static final String[] EVENTS = {
        "ObjectAllocationInNewTLAB", "ObjectAllocationOutsideTLAB", "ObjectAllocationSample",
        "JavaMonitorEnter", "ThreadPark", "JavaExceptionThrow", "JavaErrorThrow", "FileRead",
        "FileWrite", "SocketRead", "SocketWrite", "ActiveSetting", "JVMInformation",
    };
    static volatile Object sink;

    public static void main(String[] arguments) throws Exception {
        Thread.currentThread().setName("main \u00e9\u4e16\ud83d\ude00");
        while (arguments.length == 0) {
            causeEvents();
            System.out.println("ready");
        }
        try (Recording recording = new Recording()) {
            for (String event : EVENTS) {
                recording.enable("jdk." + event).withStackTrace().withThreshold(Duration.ZERO);
            }
            recording.enable("jdk.ExecutionSample").withPeriod(Duration.ofMillis(2));
            recording.enable("jdk.NativeMethodSample").withPeriod(Duration.ofMillis(2));
            recording.enable("jdk.CPUTimeSample").withStackTrace().with("throttle", "5ms");
            recording.start();
            causeEvents();
            // The start and the end of another recording each begin a chunk.
            try (Recording other = new Recording()) {
                other.start();
                causeEvents();
            }
            recording.stop();
            recording.dump(Paths.get(arguments[0]));
        }
    }

    static void causeEvents() throws Exception {
        recurse(0);
        recurse(100);
        for (int i = 0; i < 20; i++) {
            sink = new int[100_000][];
            sink = new String[1000];
            sink = new byte[4 << 20];
            sink = i % 2 == 0 ? new IllegalStateException() : new AssertionError();
        }
        LockSupport.parkNanos(new JfrEvents(), 1_000_000);
        LockSupport.parkNanos(1_000_000);
        contend();
        transfer();
    }

    static void recurse(int depth) {
        if (depth > 0) {
            recurse(depth - 1);
            return;
        }
        sink = new IllegalStateException();
        // Enough bytes to fill a TLAB, and enough time to be sampled, however busy the machine is.
        long end = System.nanoTime() + 100_000_000;
        for (int round = 0; round < 100 || System.nanoTime() < end; round++) {
            for (int i = 0; i < 10_000; i++) {
                sink = Integer.toString(i);
            }
        }
    }

    static void contend() throws InterruptedException {
        Object lock = new JfrEvents();
        Thread waiter = new Thread(() -> {
            synchronized (lock) {
                sink = lock;
            }
        }, "waiter");
        synchronized (lock) {
            waiter.start();
            while (waiter.getState() != Thread.State.BLOCKED) {
                Thread.sleep(1);
            }
        }
        waiter.join();
    }

    static void transfer() throws Exception {
        try (RandomAccessFile file = new RandomAccessFile("scratch", "rw")) {
            file.write(1);
            file.seek(0);
            file.read();
        }
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                Socket client = new Socket(server.getInetAddress(), server.getLocalPort());
                Socket accepted = server.accept()) {
            client.getOutputStream().write(1);
            accepted.getInputStream().read();
        }
    }
}
