import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Has two deadlocks and two waiters from its start, one of each for monitors and for ReentrantLocks.
 * A line of input frees the waiters, and starts two more that wait for ever. Each of the four prints
 * the time at which its wait ended or began.
 */
public final class Jams {
    static final class Door {}

    interface Guard {
        void hold(Runnable body);
    }

    static Guard monitor() {
        Door door = new Door();
        return body -> {
            synchronized (door) {
                body.run();
            }
        };
    }

    static Guard lock() {
        ReentrantLock lock = new ReentrantLock();
        return body -> {
            lock.lock();
            body.run();
            lock.unlock();
        };
    }

    static void await(CountDownLatch latch) {
        try {
            latch.await();
        } catch (InterruptedException unexpected) {
            throw new AssertionError(unexpected);
        }
    }

    static void printTime() {
        long now = System.currentTimeMillis();
        System.out.println(Thread.currentThread().getName().concat(" ").concat(Long.toString(now)));
    }

    static Thread start(String name, Runnable body) {
        Thread thread = new Thread(body, name);
        thread.start();
        return thread;
    }

    static void awaitWaiting(Thread thread) {
        while (thread.getState() != Thread.State.BLOCKED
                && !String.valueOf(LockSupport.getBlocker(thread)).contains("ReentrantLock")) {
            Thread.yield();
        }
    }

    static void deadlock(String kind, Guard one, Guard other) {
        CountDownLatch bothHeld = new CountDownLatch(2);
        Thread left = start("left-" + kind, () -> cross(one, other, bothHeld));
        Thread right = start("right-" + kind, () -> cross(other, one, bothHeld));
        awaitWaiting(left);
        awaitWaiting(right);
    }

    static void cross(Guard first, Guard second, CountDownLatch bothHeld) {
        first.hold(() -> {
            bothHeld.countDown();
            await(bothHeld);
            second.hold(() -> {});
        });
    }

    static void waitUntil(String kind, Guard guard, CountDownLatch release) {
        CountDownLatch held = new CountDownLatch(1);
        start("holder", () -> guard.hold(() -> {
            held.countDown();
            await(release);
        }));
        await(held);
        awaitWaiting(start("early-" + kind, () -> guard.hold(Jams::printTime)));
    }

    static void waitFrom(String kind, Guard deadlocked, CountDownLatch release) {
        Runnable nothing = () -> {};
        start("late-" + kind, () -> {
            await(release);
            printTime();
            deadlocked.hold(nothing);
        });
    }

    static void runVirtualThread() throws ReflectiveOperationException {
        try {
            Runnable nothing = () -> {};
            Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, nothing);
        } catch (NoSuchMethodException beforeJdk21) {
            return;
        }
    }

    public static void main(String[] args) throws Exception {
        CountDownLatch release = new CountDownLatch(1);
        Guard monitor = monitor();
        Guard lock = lock();
        deadlock("monitor", monitor, monitor());
        deadlock("lock", lock, lock());
        waitUntil("monitor", monitor(), release);
        waitUntil("lock", lock(), release);
        waitFrom("monitor", monitor, release);
        waitFrom("lock", lock, release);
        runVirtualThread();
        System.out.println("ready");
        new BufferedReader(new InputStreamReader(System.in)).readLine();
        release.countDown();
        // Waiting for work is no wait for a lock.
        new ArrayBlockingQueue<Object>(1).take();
    }
}
