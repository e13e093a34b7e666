package android.text;

import java.util.Arrays;
import java.util.StringJoiner;
import java.util.regex.Pattern;

/**
 * The methods of Android's {@code TextUtils} that work on plain text, for app code that uses them.
 * The methods that need styled text or a display are left out.
 */
public class TextUtils {
    private TextUtils() {}

    public static boolean isEmpty(CharSequence text) {
        return text == null || text.length() == 0;
    }

    public static boolean equals(CharSequence first, CharSequence second) {
        if (first == second) {
            return true;
        }
        return first != null && second != null && first.toString().contentEquals(second);
    }

    public static boolean regionMatches(
            CharSequence first, int firstStart, CharSequence second, int secondStart, int length) {
        String region = substring(first, firstStart, firstStart + length);
        return region.equals(substring(second, secondStart, secondStart + length));
    }

    public static boolean isDigitsOnly(CharSequence text) {
        return text.codePoints().allMatch(Character::isDigit);
    }

    public static String join(CharSequence delimiter, Object[] tokens) {
        return join(delimiter, Arrays.asList(tokens));
    }

    public static String join(CharSequence delimiter, Iterable<?> tokens) {
        StringJoiner joined = new StringJoiner(String.valueOf(delimiter));
        for (Object token : tokens) {
            joined.add(String.valueOf(token));
        }
        return joined.toString();
    }

    public static CharSequence concat(CharSequence... parts) {
        return parts.length == 1 ? parts[0] : join("", parts);
    }

    /**
     * Splits the text around a regular expression. Unlike {@link String#split}, this keeps empty
     * strings at the end, and returns an empty array for an empty text.
     */
    public static String[] split(String text, String expression) {
        return text.isEmpty() ? new String[0] : text.split(expression, -1);
    }

    public static String[] split(String text, Pattern pattern) {
        return text.isEmpty() ? new String[0] : pattern.split(text, -1);
    }

    public static String substring(CharSequence text, int start, int end) {
        return text.subSequence(start, end).toString();
    }

    public static void getChars(
            CharSequence text, int start, int end, char[] destination, int offset) {
        substring(text, start, end).getChars(0, end - start, destination, offset);
    }

    public static CharSequence getReverse(CharSequence text, int start, int end) {
        char[] reversed = new char[end - start];
        for (int i = 0; i < reversed.length; i++) {
            reversed[i] = text.charAt(end - 1 - i);
        }
        return new String(reversed);
    }

    public static int getTrimmedLength(CharSequence text) {
        return text.toString().trim().length();
    }

    /**
     * Returns the offset of the character before {@code offset}, counting a surrogate pair as one
     * character. Some obfuscators call this method with fixed arguments to disguise the constant 0.
     */
    public static int getOffsetBefore(CharSequence text, int offset) {
        return offset <= 1 ? 0 : Character.offsetByCodePoints(text, offset, -1);
    }

    /**
     * Returns the offset of the character after the one at {@code offset}, counting a surrogate
     * pair as one character.
     */
    public static int getOffsetAfter(CharSequence text, int offset) {
        return offset >= text.length() - 1 ? text.length()
                                           : Character.offsetByCodePoints(text, offset, 1);
    }

    public static int indexOf(CharSequence text, char wanted) {
        return indexOf(text, wanted, 0);
    }

    public static int indexOf(CharSequence text, char wanted, int start) {
        return text.toString().indexOf(wanted, start);
    }

    public static int indexOf(CharSequence text, char wanted, int start, int end) {
        int index = indexOf(text, wanted, start);
        return index < end ? index : -1;
    }

    public static int indexOf(CharSequence text, CharSequence wanted) {
        return indexOf(text, wanted, 0);
    }

    public static int indexOf(CharSequence text, CharSequence wanted, int start) {
        return text.toString().indexOf(wanted.toString(), start);
    }

    public static int indexOf(CharSequence text, CharSequence wanted, int start, int end) {
        int index = indexOf(text, wanted, start);
        return index + wanted.length() <= end ? index : -1;
    }

    public static int lastIndexOf(CharSequence text, char wanted) {
        return text.toString().lastIndexOf(wanted);
    }

    public static int lastIndexOf(CharSequence text, char wanted, int last) {
        return text.toString().lastIndexOf(wanted, last);
    }

    public static int lastIndexOf(CharSequence text, char wanted, int start, int last) {
        int index = lastIndexOf(text, wanted, last);
        return index >= start ? index : -1;
    }

    public static String htmlEncode(String text) {
        return text.replace("&", "&amp;")
                .replace("<", "&lt;")
                .replace(">", "&gt;")
                .replace("\"", "&quot;")
                .replace("'", "&#39;");
    }
}
