package sun.security.provider;

import minidvm.overlay.Add;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Seeds the SHA1PRNG and DRBG generators from the kernel.
 *
 * <p>The JDK reads a random device. If it cannot, as in minidvm's sandbox, it spends seconds
 * gathering entropy from the timing of threads. This patch uses a system call instead.
 */
@Patch("sun.security.provider.SeedGenerator")
final class SeedGeneratorPatch {
    /** The callers of {@code getSystemEntropy} expect as many bytes as a SHA-1 digest has. */
    @Add private static final int SHA1_DIGEST_BYTES = 20;

    /**
     * Replaces the JDK's static initialiser, which chooses between the random device and thread
     * timing as the source of entropy.
     */
    @Replace("<clinit>")
    private static void chooseNoGenerator() {}

    @Replace
    public static void generateSeed(byte[] result) {
        KernelRandom.fill(result);
    }

    @Replace
    static byte[] getSystemEntropy() {
        return KernelRandom.next(SHA1_DIGEST_BYTES);
    }
}
