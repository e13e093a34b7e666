package sun.security.provider;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Makes the {@code NativePRNG} generators always available. The JDK offers them only if it can open
 * {@code /dev/random} and {@code /dev/urandom}, which minidvm's sandbox forbids. This patch uses
 * {@link RandomIOPatch}, which needs no files.
 */
@Patch("sun.security.provider.NativePRNG")
final class NativePRNGPatch {
    @Replace
    private static RandomIOPatch initIO(NativePRNGVariantPatch variant) {
        return new RandomIOPatch();
    }
}
