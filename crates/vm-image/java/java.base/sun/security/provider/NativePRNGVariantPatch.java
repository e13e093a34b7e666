package sun.security.provider;

import minidvm.overlay.Patch;

/**
 * Serves as another name for the JDK's enum {@code NativePRNG.Variant}, and changes nothing in it.
 *
 * <p>{@link NativePRNGPatch} replaces a method that takes this enum as a parameter, but cannot name
 * the enum, because it is private. It names this patch instead, and the build renames every mention
 * of a patch to the class that it patches.
 */
@Patch("sun.security.provider.NativePRNG$Variant")
final class NativePRNGVariantPatch {}
