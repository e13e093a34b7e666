package java.util;

import java.util.concurrent.ThreadLocalRandom;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;
import minidvm.zygote.Seeds;

/** A generator that was given no seed in a fork server gets a new one in each child. */
@Patch("java.util.SplittableRandom")
final class SplittableRandomPatch {
    @Shadow private long seed;

    @Shadow private static native long mixGamma(long bits);

    SplittableRandomPatch(long seed, long gamma) {}

    @Replace
    SplittableRandomPatch() {
        this(ThreadLocalRandom.current().nextLong(), mixGamma(ThreadLocalRandom.current().nextLong()));
        if (Seeds.isPreloading()) {
            Seeds.renewInChild(this, () -> seed = Seeds.next());
        }
    }
}
