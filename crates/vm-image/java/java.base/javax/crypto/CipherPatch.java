package javax.crypto;

import java.security.NoSuchAlgorithmException;
import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Accepts Android's name {@code PKCS7Padding} in a cipher's transformation, such as
 * {@code AES/CBC/PKCS7Padding}. The JDK implements this padding, but knows it only as
 * {@code PKCS5Padding}, so this patch substitutes the JDK's name.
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
