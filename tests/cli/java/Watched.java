import java.lang.reflect.InvocationTargetException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;

/** The programs that the diagnostics tests observe. The first argument names the method to run. */
public class Watched {
    static final class Link {
        final Link next;
        final long number;

        Link(Link next, long number) {
            this.next = next;
            this.number = number;
        }
    }

    static final class First {}

    static final class Second {}

    static final String ODD_NAME = "<b>\"odd\"\nname";
    static Link chain;
    static int[] table;
    static volatile int counter;

    public static void main(String[] args) throws Exception {
        Watched.class.getDeclaredMethod(args[0]).invoke(null);
    }

    static void keep() {
        for (int i = 0; i < 1234; i++) chain = new Link(chain, i);
        for (int i = 0; i < 500; i++) new Link(null, -1);
        table = new int[200_000];
        table[199_999] = 0x01020304;
    }

    static void exhaust() {
        List<long[]> hoard = new ArrayList<>();
        try {
            while (true) hoard.add(new long[77_777]);
        } catch (OutOfMemoryError expected) {
            System.out.println(hoard.size());
        }
    }

    static long fib(int n) {
        return n < 2 ? n : fib(n - 1) + fib(n - 2);
    }

    static void fall(int depth) {
        if (depth == 0) throw new IllegalStateException();
        fall(depth - 1);
    }

    static void call() throws Exception {
        try {
            fall(2);
        } catch (IllegalStateException expected) {
            System.gc();
        }
        start("one", () -> fib(2)).join();
        start("two", () -> fib(3)).join();
        System.out.println(fib(18));
    }

    static void debug() throws Exception {
        fib(20);
        vmDebug("startMethodTracing", "own.trace", 0, 0);
        System.out.println(fib(5) + " " + vmDebug("isMethodTracingActive"));
        vmDebug("stopMethodTracing");
        System.out.println(fib(6) + " " + vmDebug("isMethodTracingActive"));
        keep();
        vmDebug("dumpHprofData", "own.hprof");
        try {
            vmDebug("dumpHprofData", "missing/own.hprof");
        } catch (InvocationTargetException e) {
            System.out.println(e.getCause().getClass().getName());
        }
    }

    static void contend() throws Exception {
        Object lock = new First();
        Thread waiter;
        synchronized (lock) {
            waiter = start(ODD_NAME, () -> enter(lock));
            await(waiter, Thread.State.BLOCKED);
            Thread.sleep(50);
        }
        waiter.join();
    }

    static void invert() {
        Object first = new First(), second = new Second();
        for (int round = 0; round < 3; round++) {
            synchronized (first) {
                enter(second);
            }
            System.gc();
            synchronized (second) {
                enter(first);
            }
        }
    }

    static void invertPastTheDead() {
        Object first = new First(), second = new Second();
        orderThroughALink(first, second);
        System.gc();
        synchronized (second) {
            enter(first);
        }
    }

    static void orderThroughALink(Object first, Object second) {
        Object between = new Link(null, 0);
        synchronized (first) {
            enter(between);
        }
        synchronized (between) {
            enter(second);
        }
    }

    /** Causes two deadlocks: one on a monitor and a Lock, and one as a thread leaves wait(). */
    static void hang() throws Exception {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
        Object monitor = new First(), signal = new Second(), outer = new Object();
        Lock lock = new ReentrantLock();
        Thread[] pair = new Thread[2];
        pair[0] = start("locker", () -> {
            lock.lock();
            while (counter == 0) Thread.yield();
            enter(monitor);
        });
        while (!((ReentrantLock) lock).isLocked()) Thread.yield();
        pair[1] = start("parker", () -> {
            synchronized (monitor) {
                counter++;
                lock.lock();
            }
        });
        await(start("notified", () -> {
            synchronized (outer) {
                synchronized (signal) {
                    signal.wait();
                }
            }
        }), Thread.State.WAITING);
        await(start("notifier", () -> {
            synchronized (signal) {
                signal.notify();
                enter(outer);
            }
        }), Thread.State.BLOCKED);
        await(pair[0], Thread.State.BLOCKED);
        await(pair[1], Thread.State.WAITING);
        keep();
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }

    static void enter(Object lock) {
        synchronized (lock) {
            counter++;
        }
    }

    interface Body {
        void run() throws InterruptedException;
    }

    static Thread start(String name, Body body) {
        Thread thread = new Thread(() -> {
            try {
                body.run();
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
        }, name);
        thread.start();
        return thread;
    }

    static void await(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.getState() != state) Thread.sleep(1);
    }

    /** Calls a method of VMDebug by reflection, because javac does not know Android's classes. */
    static Object vmDebug(String name, Object... arguments) throws Exception {
        for (var method : Class.forName("dalvik.system.VMDebug").getMethods()) {
            if (method.getName().equals(name)) return method.invoke(null, arguments);
        }
        throw new NoSuchMethodException(name);
    }
}
