package minidvm.zygote;

import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.Random;

/**
 * Keeps track of the random number generators that seeded themselves while a fork server preloaded
 * classes. A <em>fork server</em> preloads classes once, and then forks a child process for each
 * program. Each child seeds those generators again, because otherwise all children would draw the
 * same numbers.
 */
public final class Seeds {
    private static boolean isPreloading;

    /**
     * Maps each generator that seeded itself during preloading to the action that seeds it again.
     */
    private static Map<Object, Runnable> renewals;

    private Seeds() {}

    /** Returns whether a fork server is preloading classes now. */
    public static boolean isPreloading() {
        return isPreloading;
    }

    /** Arranges for each child to run {@code renewal} before its program starts. */
    public static void renewInChild(Object generator, Runnable renewal) {
        renewals.put(generator, renewal);
    }

    /** Notes that the program has chosen the generator's seed, so that every child keeps it. */
    public static void keep(Object generator) {
        renewals.remove(generator);
    }

    /** Returns a fresh seed, drawn from a new generator that is seeded from the clock. */
    public static long next() {
        return new Random().nextLong();
    }

    static void beforePreload() {
        renewals = Collections.synchronizedMap(new IdentityHashMap<>());
        isPreloading = true;
    }

    static void afterPreload() {
        isPreloading = false;
    }

    static void inChild() {
        for (Runnable renewal : renewals.values()) {
            renewal.run();
        }
    }
}
