import asprof.Profiler;

/** For ever: one thread splits its CPU time 3:1, and one sleeps with a tag below DEPTH frames. */
public final class Sleepers {
    static final int DEPTH = 4000;
    static volatile long sink;

    static void spin() {
        for (int i = 0; i < 20_011; i++) {
            sink = sink * 31 + 7;
        }
    }

    static void heavy() {
        for (int i = 0; i < 3; i++) {
            spin();
        }
    }

    static void light() {
        spin();
    }

    static void descend(int depth) throws InterruptedException {
        if (depth > 1) {
            descend(depth - 1);
        } else {
            Thread.sleep(Long.MAX_VALUE);
        }
    }

    public static void main(String[] args) {
        Thread sleeper = new Thread(null, null, "a name of over fifteen characters", 8 << 20) {
            @Override
            public void run() {
                try (AutoCloseable tag = Profiler.tag("tenant", "north")) {
                    descend(DEPTH);
                } catch (Exception unexpected) {
                    throw new AssertionError(unexpected);
                }
            }
        };
        sleeper.start();
        while (sleeper.getState() != Thread.State.TIMED_WAITING) {
            Thread.yield();
        }
        for (long round = 0; ; round++) {
            heavy();
            light();
            if (round == 300) {
                System.out.println("ready");
            }
        }
    }
}
