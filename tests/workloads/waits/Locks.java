import java.util.ArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Phaser;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Threads contend for a monitor and for a ReentrantLock, beside an idle pool. */
public class Locks {
    static final Object inventory = new Object();
    static final ReentrantLock ledger = new ReentrantLock();
    static final Phaser bothHoldOne = new Phaser(2);

    static void restock() {
        synchronized (inventory) {
            LockSupport.parkNanos(10_000_000);
        }
    }

    static void post() {
        ledger.lock();
        LockSupport.parkNanos(10_000_000);
        ledger.unlock();
    }

    static void cross(Object first, Object second) {
        synchronized (first) {
            bothHoldOne.arriveAndAwaitAdvance();
            System.out.println();
            synchronized (second) {
                System.out.println("both");
            }
        }
    }

    public static void main(String[] args) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(2);
        ArrayList<Thread> threads = new ArrayList<>();

        pool.submit(() -> 0).get();
        if (args.length > 0) {
            new Thread(() -> cross(inventory, ledger)).start();
            cross(ledger, inventory);
        }
        for (int i = 0; i < 8; i++) {
            Runnable work = i % 2 == 0 ? Locks::restock : Locks::post;
            threads.add(new Thread(() -> {
                for (int round = 0; round < 20; round++) {
                    work.run();
                }
            }));
            threads.get(i).start();
        }
        for (Thread thread : threads) {
            thread.join();
        }
        pool.shutdown();
    }
}
