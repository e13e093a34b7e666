package sun.security.ssl;

import java.security.KeyStore;
import java.security.cert.X509Certificate;
import java.util.Set;
import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/** An embedded {@code cacerts} would go stale, so a program that names no trust store trusts what the host trusts. */
@Patch("sun.security.ssl.TrustStoreManager")
final class TrustStoreManagerPatch {
    @Original("getTrustedKeyStore") private static native KeyStore namedStore() throws Exception;
    @Original("getTrustedCerts") private static native Set<X509Certificate> namedCertificates() throws Exception;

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
