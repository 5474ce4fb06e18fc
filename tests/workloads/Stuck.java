import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Two deadlocks, a sleeping holder with waiters, a thread that waits to be notified, and one that
 * spins. The arguments are a number of further threads, which sleep, and a prefix for their names
 * and the spinner's.
 */
public class Stuck {
    static final class Account {}

    static final class Ledger {}

    static final class Mailbox {}

    static volatile long sink;

    interface Work {
        void run() throws InterruptedException;
    }

    static Thread start(String name, Work work) {
        Thread thread = new Thread(null, () -> {
            try {
                work.run();
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }, name, 256 << 10);
        thread.start();
        return thread;
    }

    static void transfer(Account from, Account to, CountDownLatch both) throws InterruptedException {
        synchronized (from) {
            both.countDown();
            while (both.getCount() > 0) Thread.yield();
            synchronized (to) {
                sink++;
            }
        }
    }

    static void swap(ReentrantLock first, ReentrantLock second, CountDownLatch both) {
        first.lock();
        both.countDown();
        while (both.getCount() > 0) Thread.yield();
        second.lock();
    }

    static void audit(Ledger ledger) throws InterruptedException {
        synchronized (ledger) {
            Thread.sleep(Long.MAX_VALUE);
        }
    }

    static void receive(Mailbox mailbox) throws InterruptedException {
        synchronized (mailbox) {
            mailbox.wait();
        }
    }

    static void spin() {
        for (long x = 1; ; x = x * 31 + 7) sink = x;
    }

    static void await(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.getState() != state) Thread.sleep(1);
    }

    public static void main(String[] args) throws InterruptedException {
        Account a = new Account(), b = new Account();
        CountDownLatch monitors = new CountDownLatch(2), locks = new CountDownLatch(2);
        Thread first = start("monitor-a", () -> transfer(a, b, monitors));
        await(start("monitor-b", () -> transfer(b, a, monitors)), Thread.State.BLOCKED);
        await(first, Thread.State.BLOCKED);

        ReentrantLock c = new ReentrantLock(), d = new ReentrantLock();
        Thread third = start("lock-c", () -> swap(c, d, locks));
        await(start("lock-d", () -> swap(d, c, locks)), Thread.State.WAITING);
        await(third, Thread.State.WAITING);

        Ledger ledger = new Ledger();
        await(start("auditor \u001b[31m\nDeadlock", () -> audit(ledger)), Thread.State.TIMED_WAITING);
        for (int i = 0; i < 3; i++) await(start("req-" + i, () -> audit(ledger)), Thread.State.BLOCKED);
        await(start("receiver", () -> receive(new Mailbox())), Thread.State.WAITING);

        Thread[] sleepers = new Thread[args.length > 0 ? Integer.parseInt(args[0]) : 0];
        String prefix = args.length > 1 ? args[1] : "";
        for (int i = 0; i < sleepers.length; i++)
            sleepers[i] = start(prefix + "sleeper-" + i, () -> Thread.sleep(Long.MAX_VALUE));
        for (Thread sleeper : sleepers) await(sleeper, Thread.State.TIMED_WAITING);
        start(prefix + "spinner", Stuck::spin);
        while (sink == 0) Thread.sleep(1);
        System.gc();
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
