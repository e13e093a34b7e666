package sun.security.provider;

import minidvm.overlay.Add;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Makes {@code NativePRNG} take every byte straight from the kernel.
 *
 * <p>The JDK reads the random devices into a buffer, and mixes in a generator of its own. The child
 * processes that a fork server ({@code minidvm zygote}) creates would all inherit the same buffer
 * and generator. This patch keeps no state, so no two children can get the same bytes.
 */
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

    /**
     * Ignores the seed. A seed may only add to a generator's randomness, and the kernel's generator
     * needs no more.
     */
    @Replace
    private void implSetSeed(byte[] seed) {
        java.util.Objects.requireNonNull(seed);
    }
}
