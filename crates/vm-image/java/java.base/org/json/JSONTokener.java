package org.json;

import java.util.HexFormat;

/**
 * Android's JSON parser. It is as lenient as Android's documentation says. It accepts comments,
 * single quotes, unquoted strings, hexadecimal and octal numbers, {@code ;} in place of a comma,
 * {@code =} or {@code =>} in place of a colon, and omitted array elements.
 */
public class JSONTokener {
    /** What {@link #nextToken} returns at the end of the text. */
    private static final int END = -1;

    /** The characters that end an unquoted word. */
    private static final String AFTER_WORD = "{}[]/\\:,=;# \t\f";

    private final String text;
    private int position;

    /** Creates a parser for the text, and skips its byte order mark if it has one. */
    public JSONTokener(String text) {
        this.text = text != null && text.startsWith("\ufeff") ? text.substring(1) : text;
    }

    /** Parses the next value, which may be an object or an array. */
    public Object nextValue() throws JSONException {
        int first = nextToken();
        if (first == END) {
            throw syntaxError("End of input");
        }
        if (first == '{') {
            return restOfObject();
        }
        if (first == '[') {
            return restOfArray();
        }
        if (first == '"' || first == '\'') {
            return nextString((char) first);
        }
        position--;
        return word();
    }

    /** Parses the rest of a string whose opening quote has already been read. */
    public String nextString(char quote) throws JSONException {
        StringBuilder value = new StringBuilder();
        while (more()) {
            char character = next();
            if (character == quote) {
                return value.toString();
            }
            value.append(character == '\\' ? restOfEscape() : character);
        }
        throw syntaxError("Unterminated string");
    }

    public boolean more() {
        return position < text.length();
    }

    public char next() {
        return more() ? text.charAt(position++) : '\0';
    }

    public char next(char expected) throws JSONException {
        char found = next();
        if (found != expected) {
            throw syntaxError("Expected " + expected + " but was " + found);
        }
        return found;
    }

    public String next(int length) throws JSONException {
        if (length > text.length() - position) {
            throw syntaxError(length + " is out of bounds");
        }
        position += length;
        return text.substring(position - length, position);
    }

    public char nextClean() throws JSONException {
        return (char) Math.max(nextToken(), 0);
    }

    public String nextTo(String stops) {
        return upTo(stops).trim();
    }

    public String nextTo(char stop) {
        return nextTo(String.valueOf(stop));
    }

    public void skipPast(String wanted) {
        int index = text.indexOf(wanted, position);
        position = index < 0 ? text.length() : index + wanted.length();
    }

    public char skipTo(char wanted) {
        int index = text.indexOf(wanted, position);
        if (index < 0) {
            return '\0';
        }
        position = index;
        return wanted;
    }

    public void back() {
        position = Math.max(position - 1, 0);
    }

    public JSONException syntaxError(String message) {
        return new JSONException(message + this);
    }

    @Override
    public String toString() {
        return " at character " + position + " of " + text;
    }

    public static int dehexchar(char digit) {
        return HexFormat.isHexDigit(digit) ? HexFormat.fromHexDigit(digit) : -1;
    }

    /** Parses the rest of an object whose opening brace has already been read. */
    private JSONObject restOfObject() throws JSONException {
        JSONObject object = new JSONObject();
        if (accept("}")) {
            return object;
        }
        do {
            Object name = nextValue();
            if (!(name instanceof String)) {
                throw syntaxError(
                        "Names must be strings, but " + name + " is of type "
                        + name.getClass().getName());
            }
            if (!accept(":=")) {
                throw syntaxError("Expected ':' after " + name);
            }
            // Skip the second character of "=>".
            if (text.startsWith(">", position)) {
                position++;
            }
            object.put((String) name, nextValue());
        } while (accept(",;"));
        if (nextToken() != '}') {
            throw syntaxError("Unterminated object");
        }
        return object;
    }

    /** Parses the rest of an array whose opening bracket has already been read. */
    private JSONArray restOfArray() throws JSONException {
        JSONArray array = new JSONArray();
        if (accept("]")) {
            return array;
        }
        do {
            skipBlanks();
            if (!more()) {
                break;
            }
            // An omitted element, as in "[1,,2]", becomes null.
            array.put(isAt(",;]") ? null : nextValue());
        } while (accept(",;"));
        if (nextToken() != ']') {
            throw syntaxError("Unterminated array");
        }
        return array;
    }

    /** Parses the rest of an escape sequence whose backslash has already been read. */
    private char restOfEscape() throws JSONException {
        if (!more()) {
            throw syntaxError("Unterminated escape sequence");
        }
        char letter = next();
        if (letter != 'u') {
            int escape = "tbnrf".indexOf(letter);
            return escape < 0 ? letter : "\t\b\n\r\f".charAt(escape);
        }
        if (position + 4 > text.length()) {
            throw syntaxError("Unterminated escape sequence");
        }
        String digits = next(4);
        try {
            return (char) HexFormat.fromHexDigits(digits);
        } catch (IllegalArgumentException error) {
            throw syntaxError("Invalid escape sequence: " + digits);
        }
    }

    /**
     * Parses an unquoted word. The words null, true and false have their usual meanings. A number
     * becomes an {@code Integer} if it fits in one, or else a {@code Long} or a {@code Double}. Any
     * other word becomes a string.
     */
    private Object word() throws JSONException {
        String word = upTo(AFTER_WORD);
        if (word.isEmpty()) {
            throw syntaxError("Expected literal value");
        }
        if (word.equalsIgnoreCase("null")) {
            return JSONObject.NULL;
        }
        if (word.equalsIgnoreCase("true") || word.equalsIgnoreCase("false")) {
            return Boolean.valueOf(word);
        }
        try {
            long whole = parseWholeNumber(word);
            if (whole == (int) whole) {
                return Integer.valueOf((int) whole);
            }
            return Long.valueOf(whole);
        } catch (NumberFormatException notWhole) {
            return Coercion.DOUBLE.orElse(word, null) instanceof Double number ? number : word;
        }
    }

    /** Parses a decimal number, a hexadecimal one after "0x", or an octal one after "0". */
    private static long parseWholeNumber(String word) {
        if (word.regionMatches(true, 0, "0x", 0, 2)) {
            return Long.parseLong(word.substring(2), 16);
        }
        int radix = word.charAt(0) == '0' ? 8 : 10;
        return Long.parseLong(word, radix);
    }

    /** Reads up to, but not including, the next line break or character of {@code stops}. */
    private String upTo(String stops) {
        int start = position;
        while (more() && !isAt(stops) && !isAt("\r\n")) {
            position++;
        }
        return text.substring(start, position);
    }

    /** Reads the next character that is not white space or part of a comment. */
    private int nextToken() throws JSONException {
        skipBlanks();
        return more() ? next() : END;
    }

    /**
     * Reads the next token if it is one of the characters in {@code choices}, and returns whether
     * it was.
     */
    private boolean accept(String choices) throws JSONException {
        skipBlanks();
        boolean found = isAt(choices);
        if (found) {
            position++;
        }
        return found;
    }

    /** Returns whether the next character is one of those in {@code choices}. */
    private boolean isAt(String choices) {
        return more() && choices.indexOf(text.charAt(position)) >= 0;
    }

    /** Skips white space and comments. */
    private void skipBlanks() throws JSONException {
        while (true) {
            if (isAt(" \t\r\n")) {
                position++;
            } else if (isAt("#") || text.startsWith("//", position)) {
                // Skip the rest of the line.
                upTo("");
            } else if (text.startsWith("/*", position)) {
                int end = text.indexOf("*/", position + 2);
                if (end < 0) {
                    throw syntaxError("Unterminated comment");
                }
                position = end + 2;
            } else {
                return;
            }
        }
    }
}
