package sun.security.provider;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/** Seeds SHA1PRNG and DRBG from the kernel. Without the random devices, the JDK would time threads for seconds. */
@Patch("sun.security.provider.SeedGenerator")
final class SeedGeneratorPatch {
    @Replace("<clinit>")
    private static void chooseNoGenerator() {}

    @Replace
    public static void generateSeed(byte[] result) {
        KernelRandom.fill(result);
    }

    /** Callers expect as many bytes as a SHA-1 digest has. */
    @Replace
    static byte[] getSystemEntropy() {
        return KernelRandom.next(20);
    }
}
