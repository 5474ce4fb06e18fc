import java.io.BufferedReader;
import java.io.InputStreamReader;

/** Runs native code that signals could upset, as each line of input says, and prints its result. */
public final class SignalVictim {
    /** Returns how many of its waits ended with EINTR. */
    static native long waits();

    /** Returns the least CPU microseconds of a few forks, with a gigabyte touched. */
    static native long forks();

    /** Becomes a shell that works for a while and prints "result 0". */
    static native void exec();

    /** Starts counting the signal with a handler. */
    static native void own(int signal);

    /** The same, with a handler that first calls the one that it replaced. */
    static native void chain(int signal);

    /** Returns how many signals those handlers have seen. */
    static native long counted();

    /** Runs ITIMER_PROF at 100 Hz. */
    static native void startTimer();

    /** Puts readable sockets in the place of the agent's descriptors. Returns how many. */
    static native long usurp(boolean firstAlone);

    /** Returns how many of those nobody has read, written or closed. */
    static native long untouched();

    /** Puts a locked file in the place of the agent's first descriptor. Returns 1 if it did. */
    static native long usurpWithLock();

    static volatile long sink;

    static long run(String[] words) {
        switch (words[0]) {
            case "waits":
                return waits();
            case "forks":
                return forks();
            case "own":
                own(Integer.parseInt(words[1]));
                return 0;
            case "chain":
                chain(Integer.parseInt(words[1]));
                return 0;
            case "timer":
                startTimer();
                return 0;
            case "usurp":
                return usurp(words[1].equals("first"));
            case "lock":
                return usurpWithLock();
            case "untouched":
                return untouched();
            case "exec":
                exec();
                return -1;
            default:
                return counted();
        }
    }

    static void spin() {
        for (long value = 1; value != 0; sink = value) {
            value = Split.spin(value, 1000);
        }
    }

    public static void main(String[] args) throws Exception {
        System.loadLibrary("signal_victim");
        Thread busy = new Thread(SignalVictim::spin, "busy");
        busy.setDaemon(true);
        busy.start();
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null;) {
            System.out.println("result " + run(line.split(" ")));
        }
    }
}
