package sun.security.ssl;

import java.security.KeyStore;
import java.security.cert.X509Certificate;
import java.util.Set;
import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Makes TLS trust the same certificate authorities as the host, unless the program names its own
 * trust store.
 *
 * <p>The JDK falls back on its own {@code cacerts} file. A copy of that inside minidvm would go out
 * of date, so this patch uses {@link HostCertificates} instead.
 */
@Patch("sun.security.ssl.TrustStoreManager")
final class TrustStoreManagerPatch {
    /**
     * Runs the JDK's code, which finds no {@code cacerts} file here. It therefore returns null
     * unless the program names a store.
     */
    @Original("getTrustedKeyStore") private static native KeyStore namedStore() throws Exception;

    @Original("getTrustedCerts")
    private static native Set<X509Certificate> namedCertificates() throws Exception;

    @Replace
    public static KeyStore getTrustedKeyStore() throws Exception {
        KeyStore named = namedStore();
        return named != null ? named : HostCertificates.asStore();
    }

    @Replace
    public static Set<X509Certificate> getTrustedCerts() throws Exception {
        return namedStore() != null ? namedCertificates() : HostCertificates.all();
    }
}
