import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.cert.Certificate;
import java.util.Base64;
import javax.net.ssl.*;

/**
 * TLS to a server that this program starts, with a certificate that it makes. A client with the default trust store
 * refuses that server. An argument names a file to save the certificate in, for a run that has it as SSL_CERT_FILE.
 */
public class Main extends Attempts {
    public static void main(String[] args) throws Exception {
        Class<?> generator = Class.forName("sun.security.tools.keytool.CertAndKeyGen"), name = Class.forName("sun.security.x509.X500Name");
        Object keys = generator.getConstructor(String.class, String.class).newInstance("EC", "SHA256withECDSA");
        generator.getMethod("generate", int.class).invoke(keys, 256);
        Object subject = name.getConstructor(String.class).newInstance("CN=test");
        Certificate certificate = (Certificate) generator.getMethod("getSelfCertificate", name, long.class).invoke(keys, subject, 3600);
        for (String file : args) {
            String encoded = Base64.getMimeEncoder().encodeToString(certificate.getEncoded());
            Files.writeString(Path.of(file), "# Test\n-----BEGIN CERTIFICATE-----\n" + encoded + "\n-----END CERTIFICATE-----\n");
        }

        KeyStore store = KeyStore.getInstance("JKS");
        store.load(null, null);
        store.setKeyEntry("test", (PrivateKey) generator.getMethod("getPrivateKey").invoke(keys), new char[0], new Certificate[] {certificate});
        KeyManagerFactory identity = KeyManagerFactory.getInstance("PKIX");
        identity.init(store, new char[0]);
        TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(store);
        SSLContext own = SSLContext.getInstance("TLS");
        own.init(identity.getKeyManagers(), trust.getTrustManagers(), null);

        try (ServerSocket server = own.getServerSocketFactory().createServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            new Thread(() -> serve(server)).start();
            show("own trust store", () -> fetch(own, server));
            show("default trust store", () -> fetch(SSLContext.getDefault(), server));
        }
    }

    static void serve(ServerSocket server) {
        while (!server.isClosed()) {
            try (Socket peer = server.accept()) {
                peer.getOutputStream().write("secret".getBytes());
            } catch (IOException refusedOrClosed) {
                // The client reports it.
            }
        }
    }

    static Object fetch(SSLContext context, ServerSocket server) throws IOException {
        try (SSLSocket client = (SSLSocket) context.getSocketFactory().createSocket(server.getInetAddress(), server.getLocalPort())) {
            return all(new String(client.getInputStream().readNBytes(6)), client.getSession().getProtocol());
        } catch (SSLException e) {
            return "refused";
        }
    }
}
