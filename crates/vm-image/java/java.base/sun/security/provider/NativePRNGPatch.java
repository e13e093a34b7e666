package sun.security.provider;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/** The JDK offers its native generators only if it can open the random devices, which the sandbox denies. */
@Patch("sun.security.provider.NativePRNG")
final class NativePRNGPatch {
    @Replace
    private static RandomIOPatch initIO(NativePRNGVariantPatch variant) {
        return new RandomIOPatch();
    }
}
