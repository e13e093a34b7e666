import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.util.function.IntSupplier;

/** Compiled frames look like interpreted ones: to stack traces, to other threads and to the collector. */
public class Main {
    static final int WARM = 3000;

    static int inner(int[] cells, int index) { return cells[index]; }
    static int middle(int[] cells, int index) { return inner(cells, index) + 1; }
    static int outer(int[] cells, int index) { return middle(cells, index) + 1; }

    static String top(StackTraceElement[] trace, int count) {
        StringBuilder text = new StringBuilder();
        for (int i = 0; i < count; i++) text.append(' ').append(trace[i].getMethodName()).append(':').append(trace[i].getLineNumber());
        return text.toString();
    }

    static void inlinedFrames() {
        for (int i = 0; i <= WARM; i++) {
            try {
                outer(new int[1], i / WARM);
            } catch (ArrayIndexOutOfBoundsException e) {
                System.out.println("trace:" + top(e.getStackTrace(), 4));
            }
        }
    }

    static int descend(int depth) { return depth == 0 ? 0 : descend(depth - 1) + 1; }

    static void overflow() {
        for (int i = 0; i < 3; i++) {
            try {
                System.out.println("depth " + descend(5000));
                descend(-1);
            } catch (StackOverflowError e) {
                System.out.println("overflow:" + top(e.getStackTrace(), 1).split(":")[0]);
            }
        }
    }

    static volatile boolean spinning = true;
    static volatile long spins;

    static void spin() {
        while (spinning) spins++;
    }

    static void spinnerStops() throws InterruptedException {
        Thread spinner = new Thread(Main::spin);
        spinner.start();
        while (spins < 100 * WARM) Thread.yield();
        System.gc();
        System.out.println("spinning in " + spinner.getStackTrace()[0].getMethodName());
        spinning = false;
        spinner.join();
    }

    static String survivors(IntSupplier pause) {
        Object kept = new Object(), dropped = new Object();
        Reference<Object> first = new WeakReference<>(kept), second = new WeakReference<>(dropped);
        pause.getAsInt();
        String result = (first.get() != null) + " " + (second.get() != null);
        Reference.reachabilityFence(kept);
        return result;
    }

    static boolean collects;

    static void liveness() {
        IntSupplier pause = () -> {
            if (collects) System.gc();
            return 0;
        };
        for (int i = 0; i < WARM; i++) {
            collects = i < 2;
            survivors(pause);
        }
        collects = true;
        System.out.println("survivors: " + survivors(pause));
    }

    static int counter;

    static void contendedLock() throws InterruptedException {
        Object lock = new Object();
        Runnable count = () -> {
            for (int i = 0; i < 50 * WARM; i++) {
                synchronized (lock) {
                    synchronized (lock) { counter++; }
                }
            }
        };
        Thread other = new Thread(count);
        other.start();
        count.run();
        other.join();
        System.out.println("counter: " + counter);
    }

    public static void main(String[] args) throws InterruptedException {
        inlinedFrames();
        overflow();
        spinnerStops();
        liveness();
        contendedLock();
    }
}
