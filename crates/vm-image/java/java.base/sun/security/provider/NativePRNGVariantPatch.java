package sun.security.provider;

import minidvm.overlay.Patch;

/**
 * Changes nothing in its target. The target is a private type that {@link NativePRNGPatch} must
 * name in a method's signature, and naming this patch has the same effect.
 */
@Patch("sun.security.provider.NativePRNG$Variant")
final class NativePRNGVariantPatch {}
