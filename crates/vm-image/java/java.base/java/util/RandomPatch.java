package java.util;

import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;
import minidvm.zygote.Seeds;

/**
 * Gives each child of a fork server its own random numbers.
 *
 * <p>A <em>fork server</em> preloads classes once, and then forks a child process for each program.
 * The JDK seeds a generator only when it is created, so a generator created during preloading would
 * produce the same numbers in every child. This patch makes each child seed such a generator again,
 * unless the program chose the seed. See {@link Seeds}.
 */
@Patch("java.util.Random")
final class RandomPatch {
    @Shadow private static native long seedUniquifier();

    @Original("setSeed") private native void storeSeed(long seed);

    /** A placeholder for the JDK's constructor, so that javac accepts {@code this(...)} below. */
    RandomPatch(long seed) {}

    @Replace
    RandomPatch() {
        this(System.nanoTime() ^ seedUniquifier());
        if (Seeds.isPreloading()) {
            Seeds.renewInChild(this, () -> storeSeed(Seeds.next()));
        }
    }

    @Replace
    public void setSeed(long seed) {
        if (Seeds.isPreloading()) {
            Seeds.keep(this);
        }
        storeSeed(seed);
    }
}
