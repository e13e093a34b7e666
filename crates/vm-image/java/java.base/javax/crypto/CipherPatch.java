package javax.crypto;

import java.security.NoSuchAlgorithmException;
import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

@Patch("javax.crypto.Cipher")
final class CipherPatch {
    @Original("tokenizeTransformation")
    private static native String[] jdkTokenizeTransformation(String transformation) throws NoSuchAlgorithmException;

    /** Android's PKCS7Padding is what the JDK calls PKCS5Padding, at any block size. */
    @Replace
    private static String[] tokenizeTransformation(String transformation) throws NoSuchAlgorithmException {
        String[] parts = jdkTokenizeTransformation(transformation);
        if (parts.length == 3 && "PKCS7Padding".equalsIgnoreCase(parts[2])) {
            parts[2] = "PKCS5Padding";
        }
        return parts;
    }
}
