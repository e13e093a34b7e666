package javax.crypto;

import java.security.NoSuchAlgorithmException;
import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Accepts Android's name {@code PKCS7Padding} in a cipher's transformation. The JDK rejects that
 * name. It has the same padding for every block size, but under the name {@code PKCS5Padding}, so
 * this patch substitutes that name.
 */
@Patch("javax.crypto.Cipher")
final class CipherPatch {
    @Original("tokenizeTransformation")
    private static native String[] jdkTokenizeTransformation(String transformation)
            throws NoSuchAlgorithmException;

    @Replace
    private static String[] tokenizeTransformation(String transformation)
            throws NoSuchAlgorithmException {
        String[] parts = jdkTokenizeTransformation(transformation);
        // The parts are the algorithm, the mode and the padding.
        if (parts.length == 3 && "PKCS7Padding".equalsIgnoreCase(parts[2])) {
            parts[2] = "PKCS5Padding";
        }
        return parts;
    }
}
