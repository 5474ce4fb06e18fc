package asprof;

import java.io.Closeable;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.WeakHashMap;

/** The file of {@code --thread-log}, by which a recorder learns when each thread was added. */
final class ThreadLog implements Closeable {
    // The class's lock guards both.
    private static final Set<Thread> ADDED = Collections.newSetFromMap(new WeakHashMap<>());
    /** That of the recording, and that of one which is being started. */
    private static final List<ThreadLog> OPEN = new ArrayList<>();

    final Path path = Files.createTempFile("asprof-threads", null);
    /** Not a channel, which an interrupted thread would close. */
    private final FileOutputStream out = new FileOutputStream(path.toFile());
    private boolean isKept;

    ThreadLog() throws IOException {
        synchronized (ThreadLog.class) {
            for (Thread thread : ADDED) {
                write('+', thread);
            }
            OPEN.add(this);
        }
    }

    static synchronized void add(Thread thread) {
        if (thread.getClass().getName().equals("java.lang.VirtualThread")) {
            throw new IllegalArgumentException("a virtual thread cannot be added; give it a tag");
        }
        if (ADDED.add(thread)) {
            OPEN.forEach(log -> log.write('+', thread));
        }
    }

    static synchronized void remove(Thread thread) {
        if (ADDED.remove(thread)) {
            OPEN.forEach(log -> log.write('-', thread));
        }
    }

    @SuppressWarnings("deprecation")
    private void write(char sign, Thread thread) {
        try {
            out.write((System.nanoTime() + " " + sign + thread.getId() + "\n").getBytes(StandardCharsets.US_ASCII));
        } catch (IOException e) {
            throw new UncheckedIOException("cannot tell the recorder of a thread", e);
        }
    }

    /** A recorder has opened it. It takes the place of any earlier one, and outlasts close(). */
    void keep() {
        synchronized (ThreadLog.class) {
            OPEN.remove(this);
            closeAll();
            OPEN.add(this);
            isKept = true;
        }
    }

    static synchronized void closeAll() {
        for (ThreadLog log : OPEN) {
            try {
                log.out.close();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
        OPEN.clear();
    }

    /** Removes the file's name. */
    @Override
    public void close() throws IOException {
        synchronized (ThreadLog.class) {
            if (!isKept) {
                OPEN.remove(this);
                out.close();
            }
        }
        Files.delete(path);
    }
}
