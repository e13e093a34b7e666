package java.util;

import java.util.concurrent.ThreadLocalRandom;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;
import minidvm.zygote.Seeds;

/**
 * Gives each child of a fork server its own random numbers.
 *
 * <p>A <em>fork server</em> preloads classes once, and then forks a child process for each program.
 * The JDK seeds a new generator from a static counter, which all children would inherit in the same
 * state. This patch takes the seed from {@link ThreadLocalRandom} instead, which the VM seeds
 * afresh in each child. If a generator is created during preloading, each child also seeds that
 * generator again. See {@link Seeds}.
 */
@Patch("java.util.SplittableRandom")
final class SplittableRandomPatch {
    @Shadow private long seed;

    @Shadow private static native long mixGamma(long bits);

    /** A placeholder for the JDK's constructor, so that javac accepts {@code this(...)} below. */
    SplittableRandomPatch(long seed, long gamma) {}

    @Replace
    SplittableRandomPatch() {
        this(ThreadLocalRandom.current().nextLong(),
             mixGamma(ThreadLocalRandom.current().nextLong()));
        if (Seeds.isPreloading()) {
            Seeds.renewInChild(this, () -> seed = Seeds.next());
        }
    }
}
