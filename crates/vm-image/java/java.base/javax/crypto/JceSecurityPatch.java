package javax.crypto;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

@Patch("javax.crypto.JceSecurity")
final class JceSecurityPatch {
    @Shadow private static CryptoPermissions defaultPolicy;

    /** The JDK's default policy, unlimited strength, without the folder of policy files. */
    @Replace
    private static void setupJurisdictionPolicies() {
        defaultPolicy = new CryptoPermissions();
        defaultPolicy.add(CryptoAllPermission.INSTANCE);
    }
}
