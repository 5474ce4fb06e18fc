package asprof;

import java.io.File;
import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.security.CodeSource;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Finds and runs asprof-sys. */
final class Program {
    private static final String NAME = "asprof-sys";
    private static final String PROPERTY = "asprof.command";

    private Program() {}

    /** Into words, as a shell would, but that only quotes are special. */
    static List<String> split(String text) {
        List<String> words = new ArrayList<>();
        StringBuilder word = null;
        char quote = 0;
        for (char each : (text + " ").toCharArray()) {
            if (quote == 0 && Character.isWhitespace(each)) {
                if (word != null) {
                    words.add(word.toString());
                }
                word = null;
                continue;
            }
            word = word == null ? new StringBuilder() : word;
            if (quote == 0 ? each == '"' || each == '\'' : each == quote) {
                quote = quote == 0 ? each : 0;
            } else {
                word.append(each);
            }
        }
        if (quote != 0) {
            throw new IllegalArgumentException("a quote is not closed in: " + text);
        }
        return words;
    }

    /** The jar is beside the program in the build folder, and in share/java once installed. */
    private static String find() {
        CodeSource source = Program.class.getProtectionDomain().getCodeSource();
        try {
            File jar = new File(source.getLocation().toURI()).getCanonicalFile();
            File folder = jar.getParentFile();
            File program = new File(folder, folder.getPath().endsWith("/share/java") ? "../../bin/" + NAME : NAME);
            return jar.getName().equals(NAME + ".jar") && program.isFile() ? program.getPath() : NAME;
        } catch (IOException | URISyntaxException | RuntimeException e) {
            // The class came from no plain file.
            return NAME;
        }
    }

    /** Returns its standard output. What it says besides goes to System.err, or into the exception. */
    static String run(List<String> options, String... first) {
        List<String> command = split(System.getProperty(PROPERTY, ""));
        if (command.isEmpty()) {
            command.add(find());
        }
        Collections.addAll(command, first);
        command.addAll(options);
        try (Output out = new Output(); Output err = new Output()) {
            int status = await(begin(command, out.file, err.file));
            if (status != 0) {
                throw new IllegalStateException(
                        NAME + " " + first[0] + " ended with status " + status + ":\n" + err.read().trim());
            }
            System.err.print(err.read());
            return out.read();
        } catch (IOException e) {
            throw new IllegalStateException("cannot use a temporary file: " + e, e);
        }
    }

    private static Process begin(List<String> command, File out, File err) {
        try {
            return new ProcessBuilder(command)
                    .redirectInput(new File("/dev/null"))
                    .redirectOutput(out)
                    .redirectError(err)
                    .start();
        } catch (IOException e) {
            throw new IllegalStateException(
                    e.getMessage() + "; install " + NAME + ", or give its path as -D" + PROPERTY + "=PATH", e);
        }
    }

    /** An interrupt is put off, so that the caller always knows whether a recording has begun. */
    private static int await(Process process) {
        boolean wasInterrupted = false;
        try {
            while (true) {
                try {
                    return process.waitFor();
                } catch (InterruptedException e) {
                    wasInterrupted = true;
                }
            }
        } finally {
            if (wasInterrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    /** A file and not a pipe, which the recorder in the background would hold open. */
    private static final class Output implements AutoCloseable {
        final File file;

        Output() throws IOException {
            file = Files.createTempFile(NAME, null).toFile();
        }

        String read() throws IOException {
            return new String(Files.readAllBytes(file.toPath()), StandardCharsets.UTF_8);
        }

        @Override
        public void close() throws IOException {
            Files.delete(file.toPath());
        }
    }
}
