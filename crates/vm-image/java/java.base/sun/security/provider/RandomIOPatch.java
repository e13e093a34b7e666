package sun.security.provider;

import minidvm.overlay.Add;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/** Takes every byte from the kernel and buffers none, so no two children of a fork server can get the same. */
@Patch("sun.security.provider.NativePRNG$RandomIO")
final class RandomIOPatch {
    @Add
    RandomIOPatch() {}

    @Replace
    private byte[] implGenerateSeed(int count) {
        return KernelRandom.next(count);
    }

    @Replace
    private void implNextBytes(byte[] bytes) {
        KernelRandom.fill(bytes);
    }

    /** A seed may only add to a generator's randomness, and the kernel's needs none. */
    @Replace
    private void implSetSeed(byte[] seed) {
        java.util.Objects.requireNonNull(seed);
    }
}
