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
     * Ignores the seed. {@code SecureRandom} uses a caller's seed only to add randomness to a
     * generator, and the kernel's generator is random enough without it.
     */
    @Replace
    private void implSetSeed(byte[] seed) {
        java.util.Objects.requireNonNull(seed);
    }
}
