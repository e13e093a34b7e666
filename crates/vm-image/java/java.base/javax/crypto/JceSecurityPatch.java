package javax.crypto;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/**
 * Allows cryptography of unlimited strength. That is also the JDK's default, but the JDK reads that
 * setting from a folder of policy files, which minidvm does not embed.
 */
@Patch("javax.crypto.JceSecurity")
final class JceSecurityPatch {
    @Shadow private static CryptoPermissions defaultPolicy;

    @Replace
    private static void setupJurisdictionPolicies() {
        defaultPolicy = new CryptoPermissions();
        defaultPolicy.add(CryptoAllPermission.INSTANCE);
    }
}
