package android.util;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Objects;

/**
 * Android's Base64 codec. It differs from {@code java.util.Base64} in two ways: by default every
 * line of output ends with a line break, and decoding skips any byte that is not in the alphabet.
 */
public class Base64 {
    public static final int DEFAULT = 0;
    public static final int NO_PADDING = 1;
    public static final int NO_WRAP = 2;
    public static final int CRLF = 4;
    public static final int URL_SAFE = 8;
    public static final int NO_CLOSE = 16;

    /** The length at which lines are wrapped. It is the limit that MIME sets. */
    private static final int LINE_LENGTH = 76;
    private static final int BITS_PER_DIGIT = 6;
    private static final int DIGITS_PER_GROUP = 4;

    private Base64() {}

    public static String encodeToString(byte[] input, int flags) {
        return encodeToString(input, 0, input.length, flags);
    }

    public static String encodeToString(byte[] input, int offset, int length, int flags) {
        Objects.checkFromIndexSize(offset, length, input.length);
        java.util.Base64.Encoder encoder = (flags & URL_SAFE) != 0
                ? java.util.Base64.getUrlEncoder()
                : java.util.Base64.getEncoder();
        if ((flags & NO_PADDING) != 0) {
            encoder = encoder.withoutPadding();
        }
        String text = encoder.encodeToString(Arrays.copyOfRange(input, offset, offset + length));
        if ((flags & NO_WRAP) != 0) {
            return text;
        }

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
        int size = 0;
        int digits = 0;
        int padding = 0;
        int bits = 0;
        for (int i = offset; i < offset + length; i++) {
            if (input[i] == '=') {
                padding++;
            }
            int digit = digit(input[i], urlSafe);
            if (digit < 0) {
                continue;
            }
            if (padding > 0) {
                throw malformed();
            }
            bits = (bits << BITS_PER_DIGIT) | digit;
            // A digit is one character of the alphabet, and a group of four digits makes three
            // bytes. Each digit of a group except the first completes a byte, and leaves 4, 2 or 0
            // bits over for the next byte.
            int position = digits % DIGITS_PER_GROUP;
            digits++;
            if (position > 0) {
                int spareBits = BITS_PER_DIGIT - 2 * position;
                output[size++] = (byte) (bits >> spareBits);
            }
        }

        // The last group needs at least two digits. Padding is optional, but if there is any, it
        // must bring that group to exactly four characters.
        int missing = Math.floorMod(-digits, DIGITS_PER_GROUP);
        if (missing == DIGITS_PER_GROUP - 1 || (padding != 0 && padding != missing)) {
            throw malformed();
        }
        return Arrays.copyOf(output, size);
    }

    /** Returns the value of a character of the alphabet, or -1 for any other byte. */
    private static int digit(byte character, boolean urlSafe) {
        if (character >= 'A' && character <= 'Z') {
            return character - 'A';
        }
        if (character >= 'a' && character <= 'z') {
            return character - 'a' + 26;
        }
        if (character >= '0' && character <= '9') {
            return character - '0' + 52;
        }
        if (character == (urlSafe ? '-' : '+')) {
            return 62;
        }
        return character == (urlSafe ? '_' : '/') ? 63 : -1;
    }

    private static IllegalArgumentException malformed() {
        return new IllegalArgumentException("bad base-64");
    }
}
