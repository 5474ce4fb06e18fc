package asprof;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.List;

/** This JVM's one background recording, which {@code asprof-sys status} lists as java-PID. */
final class Recording {
    /** Of the last one that was started, or null. */
    private static String name;

    private Recording() {}

    static synchronized void start(String options) {
        String pid;
        try {
            pid = Files.readSymbolicLink(Paths.get("/proc/self")).toString();
        } catch (IOException e) {
            throw new IllegalStateException("asprof-sys records only on Linux, with /proc mounted", e);
        }
        List<String> arguments = Program.split(options);
        try (ThreadLog log = new ThreadLog()) {
            String started = "java-" + pid;
            Program.run(arguments, "start", "--name", started, "-p", pid, "--thread-log", log.path.toString());
            name = started;
            log.keep();
        } catch (IOException e) {
            throw new IllegalStateException("cannot write a temporary file: " + e, e);
        }
    }

    static synchronized String report(String command, String options) {
        if (name == null) {
            throw new IllegalStateException("there is no recording; call Profiler.start first");
        }
        String report = Program.run(Program.split(options), command, "--name", name);
        if (command.equals("stop")) {
            ThreadLog.closeAll();
        }
        return report;
    }
}
