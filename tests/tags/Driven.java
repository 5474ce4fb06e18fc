import asprof.Profiler;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;

/** Calls the API as each line of its input says, and answers "ok" or "failed" after any text. */
public final class Driven {
    static final Map<String, Thread> THREADS = new HashMap<>();

    static void begin(String name, Runnable step) {
        Thread thread = new Thread(() -> {
            while (true) {
                step.run();
            }
        }, name);
        THREADS.put(name, thread);
        thread.start();
    }

    static String obey(String command, String rest) throws Exception {
        switch (command) {
            case "start":
                Profiler.start(rest);
                return "";
            case "dump":
                return Profiler.dump(rest);
            case "stop":
                return rest.isEmpty() ? Profiler.stop() : Profiler.stop(rest);
            case "add":
                Profiler.addThread(THREADS.get(rest));
                return "";
            case "remove":
                Profiler.removeThread(THREADS.get(rest));
                return "";
            case "work":
                Tagged.startWork(rest);
                return "";
            case "allocator":
                begin(rest, () -> Tagged.spin(40_000));
                return "";
            case "sleeper":
                begin(rest, LockSupport::park);
                return "";
            case "warm":
                for (int i = 0; i < 2000; i++) {
                    Tagged.spin(40_000);
                }
                return "";
            default:
                Profiler.Tag tag = Profiler.tag("a", "b");
                Thread other = new Thread(tag::close);
                other.start();
                other.join();
                return "";
        }
    }

    public static void main(String[] args) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        System.out.println("ready");
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = (line + " ").split(" ", 2);
            try {
                System.out.println(obey(words[0], words[1].trim()) + "ok");
            } catch (RuntimeException e) {
                System.out.println(e + "\nfailed");
            }
        }
        System.exit(0);
    }
}
