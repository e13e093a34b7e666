package sun.security.provider;

import minidvm.overlay.Patch;

/** Changes nothing. It lets {@link NativePRNGPatch} name this private type. */
@Patch("sun.security.provider.NativePRNG$Variant")
final class NativePRNGVariantPatch {}
