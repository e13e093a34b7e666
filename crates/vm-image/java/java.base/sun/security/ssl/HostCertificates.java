package sun.security.ssl;

import java.io.BufferedInputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.Set;

/**
 * Reads the certificate authorities that the host trusts. As with OpenSSL, they come from the PEM
 * file that {@code SSL_CERT_FILE} names, or else from the system's <em>bundle</em>, which is one
 * PEM file with all the trusted certificates.
 */
final class HostCertificates {
    /** The places where Linux distributions keep their bundle. */
    private static final String[] BUNDLES = {
            "/etc/ssl/certs/ca-certificates.crt", // Debian, Arch, Alpine
            "/etc/pki/tls/certs/ca-bundle.crt", // Fedora
            "/etc/ssl/ca-bundle.pem", // SUSE
            "/etc/ssl/cert.pem",
    };

    private static Set<X509Certificate> all;

    /**
     * Returns the certificates, which are read once. The set is empty if the host has no bundle.
     */
    static synchronized Set<X509Certificate> all() throws IOException, CertificateException {
        if (all == null) {
            String bundle = bundle();
            all = bundle == null ? Set.of() : read(bundle);
        }
        return all;
    }

    /** Returns a new key store that holds the certificates. */
    static KeyStore asStore() throws IOException, GeneralSecurityException {
        KeyStore store = KeyStore.getInstance("JKS");
        store.load(null, null);
        for (X509Certificate certificate : all()) {
            store.setCertificateEntry("host-" + store.size(), certificate);
        }
        return store;
    }

    /** Returns the path of the PEM file to read, or null if there is none. */
    private static String bundle() {
        String chosen = System.getenv("SSL_CERT_FILE");
        if (chosen != null && !chosen.isEmpty()) {
            return chosen;
        }
        for (String bundle : BUNDLES) {
            if (new File(bundle).canRead()) {
                return bundle;
            }
        }
        return null;
    }

    private static Set<X509Certificate> read(String bundle)
            throws IOException, CertificateException {
        Set<X509Certificate> certificates = new LinkedHashSet<>();
        try (InputStream in = new BufferedInputStream(new FileInputStream(bundle))) {
            for (Certificate certificate :
                 CertificateFactory.getInstance("X.509").generateCertificates(in)) {
                certificates.add((X509Certificate) certificate);
            }
        } catch (CertificateException error) {
            throw new CertificateException(
                    "cannot read the certificates in " + bundle + ": " + error.getMessage(), error);
        }
        return Collections.unmodifiableSet(certificates);
    }
}
