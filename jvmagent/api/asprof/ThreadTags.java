package asprof;

import java.util.concurrent.atomic.AtomicReference;

/**
 * One thread's innermost tag.
 *
 * <p>The recorder reads this from outside, and finds it among a thread's ThreadLocals by the name of
 * its class: see symbolizer/hotspot/tag_layout.h. It is an AtomicReference for {@code lazySet}, a
 * store that needs no fence, and that the JIT neither drops nor delays.
 */
@SuppressWarnings("serial")
final class ThreadTags extends AtomicReference<Profiler.Tag> {
    private static final ThreadLocal<ThreadTags> CURRENT = new ThreadLocal<>();

    /** Ends every chain of tags. */
    final Profiler.Tag none = new Profiler.Tag(this);

    @SuppressWarnings("deprecation")
    final int threadId = (int) Thread.currentThread().getId();

    /** Only written, so that the JIT keeps the loads that give it. */
    int lastLength;

    private ThreadTags() {
        lazySet(none);
    }

    static ThreadTags current() {
        ThreadTags tags = CURRENT.get();
        if (tags == null) {
            tags = new ThreadTags();
            CURRENT.set(tags);
        }
        return tags;
    }

    /**
     * ZGC may have moved this object since the look-up before a change, and the recorder would find
     * the old copy with the tags of before. Another look-up renews the references that it follows.
     */
    static ThreadTags afterChange() {
        return CURRENT.get();
    }
}
