package android.util;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Objects;

/** Android's Base64: lines end with a break, and decoding skips whatever is not in the alphabet. */
public class Base64 {
    public static final int DEFAULT = 0;
    public static final int NO_PADDING = 1;
    public static final int NO_WRAP = 2;
    public static final int CRLF = 4;
    public static final int URL_SAFE = 8;
    public static final int NO_CLOSE = 16;

    private static final int LINE_LENGTH = 76;

    private Base64() {}

    public static String encodeToString(byte[] input, int flags) {
        return encodeToString(input, 0, input.length, flags);
    }

    public static String encodeToString(byte[] input, int offset, int length, int flags) {
        Objects.checkFromIndexSize(offset, length, input.length);
        java.util.Base64.Encoder encoder =
            (flags & URL_SAFE) != 0 ? java.util.Base64.getUrlEncoder() : java.util.Base64.getEncoder();
        if ((flags & NO_PADDING) != 0) encoder = encoder.withoutPadding();
        String text = encoder.encodeToString(Arrays.copyOfRange(input, offset, offset + length));
        if ((flags & NO_WRAP) != 0) return text;

        StringBuilder lines = new StringBuilder();
        for (int start = 0; start < text.length(); start += LINE_LENGTH) {
            lines.append(text, start, Math.min(start + LINE_LENGTH, text.length()));
            lines.append((flags & CRLF) != 0 ? "\r\n" : "\n");
        }
        return lines.toString();
    }

    public static byte[] encode(byte[] input, int flags) {
        return encode(input, 0, input.length, flags);
    }

    public static byte[] encode(byte[] input, int offset, int length, int flags) {
        return encodeToString(input, offset, length, flags).getBytes(StandardCharsets.ISO_8859_1);
    }

    public static byte[] decode(String text, int flags) {
        return decode(text.getBytes(StandardCharsets.UTF_8), flags);
    }

    public static byte[] decode(byte[] input, int flags) {
        return decode(input, 0, input.length, flags);
    }

    public static byte[] decode(byte[] input, int offset, int length, int flags) {
        Objects.checkFromIndexSize(offset, length, input.length);
        boolean urlSafe = (flags & URL_SAFE) != 0;
        byte[] output = new byte[length];
        int size = 0, digits = 0, padding = 0, bits = 0;
        for (int i = offset; i < offset + length; i++) {
            if (input[i] == '=') padding++;
            int digit = digit(input[i], urlSafe);
            if (digit < 0) continue;
            if (padding > 0) throw malformed();
            bits = bits << 6 | digit;
            // Each digit of a group but the first completes a byte, and leaves 4, 2 or 0 bits over.
            int position = digits++ % 4;
            if (position > 0) output[size++] = (byte) (bits >> 6 - 2 * position);
        }
        int missing = -digits & 3;
        if (missing == 3 || padding != 0 && padding != missing) throw malformed();
        return Arrays.copyOf(output, size);
    }

    private static int digit(byte letter, boolean urlSafe) {
        if (letter >= 'A' && letter <= 'Z') return letter - 'A';
        if (letter >= 'a' && letter <= 'z') return letter - 'a' + 26;
        if (letter >= '0' && letter <= '9') return letter - '0' + 52;
        if (letter == (urlSafe ? '-' : '+')) return 62;
        return letter == (urlSafe ? '_' : '/') ? 63 : -1;
    }

    private static IllegalArgumentException malformed() {
        return new IllegalArgumentException("bad base-64");
    }
}
