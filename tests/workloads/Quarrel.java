import java.util.concurrent.locks.ReentrantLock;

/** For ever: one thread computes and throws under a lock, one waits for that lock, one sleeps. */
public final class Quarrel {
    static final ReentrantLock LOCK = new ReentrantLock(true);
    static volatile long sink;

    static void compute() {
        for (int i = 0; i < 1_000_000; i++) {
            sink += i;
        }
    }

    static void fail() {
        try {
            throw new IllegalStateException();
        } catch (IllegalStateException expected) {
            sink++;
        }
    }

    static void queue() {
        while (true) {
            LOCK.lock();
            LOCK.unlock();
        }
    }

    static void doze() {
        try {
            Thread.sleep(Long.MAX_VALUE);
        } catch (InterruptedException unexpected) {
            throw new AssertionError(unexpected);
        }
    }

    public static void main(String[] args) {
        new Thread("queuer") {
            @Override
            public void run() {
                queue();
            }
        }.start();
        new Thread("dozer") {
            @Override
            public void run() {
                doze();
            }
        }.start();
        for (long round = 0; ; round++) {
            LOCK.lock();
            compute();
            fail();
            LOCK.unlock();
            if (round == 3) {
                System.out.println("ready");
            }
        }
    }
}
