package java.util;

import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;
import minidvm.zygote.Seeds;

/** A generator that was given no seed in a fork server gets a new one in each child. */
@Patch("java.util.Random")
final class RandomPatch {
    @Shadow private static native long seedUniquifier();

    @Original("setSeed") private native void storeSeed(long seed);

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
