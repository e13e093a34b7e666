/** Compiled code that deoptimises at the very end of the stack still runs its handlers and releases its monitors. */
public class Main {
    static final int WARM = 3000;
    static final Object LOCK = new Object();
    static int entered;
    static int finished;
    static int rareRuns;

    static void inner(boolean rare) {
        if (rare) rareRuns++;
    }

    static void work(boolean rare) {
        synchronized (LOCK) {
            entered++;
            try {
                inner(rare);
            } finally {
                finished++;
            }
        }
    }

    /** Calls `work` at each depth, from the deepest, until it has had room once. */
    static void descend() {
        try {
            descend();
        } catch (StackOverflowError full) {
            work(true);
        }
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < WARM; i++) work(false);
        // The recursion must stay in the interpreter, since that is the stack which deoptimisation needs.
        Class<?> runtime = Class.forName("dalvik.system.VMRuntime");
        runtime.getMethod("disableJitCompilation").invoke(runtime.getMethod("getRuntime").invoke(null));
        descend();
        System.out.println("locked " + Thread.holdsLock(LOCK) + ", unfinished " + (entered - finished) + ", rare " + rareRuns);
    }
}
