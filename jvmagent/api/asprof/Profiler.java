package asprof;

/**
 * Records this JVM with asprof-sys, and tags what its threads do.
 *
 * <pre>{@code
 * warmUp();
 * Profiler.start("-e cpu -i 1ms");
 * try (Profiler.Tag tag = Profiler.tag("phase", "parse")) {
 *     parse();
 * }
 * Profiler.stop("--by-tag phase -f flame.html");
 * }</pre>
 *
 * <p>Options are those of the command line, with spaces between them, and quotes around one that
 * has spaces. The program is the one that the system property {@code asprof.command} names, else
 * the one that was built or installed with this jar, else {@code asprof-sys} on the PATH. Tags need
 * no program. Any thread may call any method.
 */
public final class Profiler {
    private Profiler() {}

    /**
     * Begins to record this JVM, and returns once sampling has begun. The recording ends with
     * {@link #stop}, or with the JVM.
     *
     * @param options as for {@code asprof-sys start}
     * @throws IllegalStateException with the reason, if the program is missing, is not permitted to
     *     record, refuses the options, or is recording for this class already
     */
    public static void start(String options) {
        Recording.start(options);
    }

    /**
     * Reports on all that has been recorded since the last start. A recording goes on.
     *
     * @param options as for {@code asprof-sys dump}
     * @return the text of the reports that go to no file
     * @throws IllegalStateException with the reason, if there is no report
     */
    public static String dump(String options) {
        return Recording.report("dump", options);
    }

    /**
     * Ends the recording.
     *
     * @return its summary
     * @throws IllegalStateException with the reason, if none was started or it has failed
     */
    public static String stop() {
        return stop("");
    }

    /**
     * Ends the recording, and reports on it as {@link #dump} does.
     *
     * @param options as for {@code asprof-sys stop}
     * @return the text of the reports that go to no file
     */
    public static String stop(String options) {
        return Recording.report("stop", options);
    }

    /**
     * From now on, keeps only the samples of threads that have been added. It applies to the
     * recordings of {@link #start}, and may be called before it.
     *
     * @param thread a platform thread
     * @throws IllegalArgumentException for a virtual thread, which a tag can select
     */
    public static void addThread(Thread thread) {
        ThreadLog.add(thread);
    }

    /**
     * From now on, leaves out a thread that was added. If it was the last, this recording gets no
     * samples until the next is added.
     *
     * @param thread any thread
     */
    public static void removeThread(Thread thread) {
        ThreadLog.remove(thread);
    }

    /**
     * Tags the current thread's samples until the tag is closed, in any recording. Tags nest, and
     * the innermost value of a key counts. A key or value beyond 128 characters is cut.
     *
     * @param key not null
     * @param value null or empty to have no value for this key
     * @return the tag, for the same thread to close
     */
    public static Tag tag(String key, String value) {
        ThreadTags owner = ThreadTags.current();
        Tag tag = new Tag(owner, Tag.cut(key), value == null ? "" : Tag.cut(value));
        owner.lazySet(tag);
        // ZGC renews a String's reference to its characters only when code loads it, and the JIT
        // loads nothing from a constant. It cannot tell which strings this read gives.
        Tag set = ThreadTags.afterChange().get();
        owner.lastLength = set.key.length() + set.value.length();
        return tag;
    }

    /** A key and a value that a thread's samples carry. */
    public static final class Tag implements AutoCloseable {
        private static final int MOST_CHARACTERS = 128;
        /** Beyond this, tags are taken to be left open by mistake, and the outer ones are let go. */
        private static final int MOST_DEPTH = 1024;
        private static final int CHECK_FACTOR = 0x61c88647;

        private final ThreadTags owner;
        private final Tag outer;
        private final int depth;

        // The recorder reads these four by their names.
        private final String key;
        private final String value;
        /** The outer tag, or the one below it if that has this same key. */
        private final Tag below;
        /** The recorder computes it again, and so notices if it has read objects that had moved. */
        private final int check;

        Tag(ThreadTags owner) {
            this.owner = owner;
            outer = below = null;
            key = value = null;
            depth = check = 0;
        }

        Tag(ThreadTags owner, String key, String value) {
            Tag top = owner.get();
            this.owner = owner;
            this.key = key;
            this.value = value;
            outer = top.depth < MOST_DEPTH ? top : owner.none;
            depth = outer.depth + 1;
            below = outer.key == key ? outer.below : outer;
            check = (owner.threadId * CHECK_FACTOR + key.hashCode()) * CHECK_FACTOR + value.hashCode();
        }

        static String cut(String text) {
            return text.length() <= MOST_CHARACTERS ? text : text.substring(0, MOST_CHARACTERS - 3) + "...";
        }

        /**
         * Ends this tag, and those inside it. It does nothing the second time.
         *
         * @throws IllegalStateException if another thread set the tag
         */
        @Override
        public void close() {
            ThreadTags tags = ThreadTags.current();
            if (tags != owner) {
                throw new IllegalStateException("a tag must be closed by the thread that set it");
            }
            Tag open = tags.get();
            while (open.depth > depth) {
                open = open.outer;
            }
            if (open == this) {
                tags.lazySet(outer);
                ThreadTags.afterChange().lastLength = 0;
            }
        }
    }
}
