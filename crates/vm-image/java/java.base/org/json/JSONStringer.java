package org.json;

import java.util.HexFormat;

/**
 * Android's JSON writer. It builds the text of one array or object through a sequence of calls, and
 * rejects any call that would make the text malformed.
 */
public class JSONStringer {
    private final StringBuilder text = new StringBuilder();

    /** The opening brackets that have not been closed, outermost first. */
    private final StringBuilder open = new StringBuilder();

    /** The text for one level of indentation, or null to write everything on one line. */
    private String indent;

    /** Whether the innermost open array or object has no items yet. */
    private boolean scopeIsEmpty;

    /** Whether a key has been written but its value has not. */
    private boolean keyAwaitsValue;

    public JSONStringer() {}

    public JSONStringer array() throws JSONException {
        return begin('[');
    }

    public JSONStringer endArray() throws JSONException {
        return end('[', ']');
    }

    public JSONStringer object() throws JSONException {
        return begin('{');
    }

    public JSONStringer endObject() throws JSONException {
        return end('{', '}');
    }

    public JSONStringer key(String name) throws JSONException {
        if (name == null) {
            throw new JSONException("Names must be non-null");
        }
        if (!inside('{') || keyAwaitsValue) {
            throw nestingProblem();
        }
        startItem();
        text.append(quote(name)).append(indent == null ? ":" : ": ");
        keyAwaitsValue = true;
        return this;
    }

    public JSONStringer value(boolean value) throws JSONException {
        return value((Object) value);
    }

    public JSONStringer value(double value) throws JSONException {
        return value((Object) value);
    }

    public JSONStringer value(long value) throws JSONException {
        return value((Object) value);
    }

    public JSONStringer value(Object value) throws JSONException {
        if (open.isEmpty()) {
            throw nestingProblem();
        }
        return write(value);
    }

    /** Returns the text so far, or null if nothing has been written. */
    @Override
    public String toString() {
        return text.isEmpty() ? null : text.toString();
    }

    /** Returns a value as JSON on one line, or null if it cannot be written. */
    static String compact(Object value) {
        try {
            return fragment(value);
        } catch (JSONException error) {
            return null;
        }
    }

    /** Returns a value as JSON on one line. */
    static String fragment(Object value) throws JSONException {
        return new JSONStringer().write(value).toString();
    }

    static String indented(Object value, int spaces) throws JSONException {
        JSONStringer stringer = new JSONStringer();
        stringer.indent = " ".repeat(spaces);
        return stringer.write(value).toString();
    }

    /** Returns a JSON string literal for the text. */
    static String quote(String value) {
        StringBuilder quoted = new StringBuilder("\"");
        for (char character : value.toCharArray()) {
            // The two strings list the special characters and their escape letters in the same
            // order.
            int escape = "\"\\/\t\b\n\r\f".indexOf(character);
            if (escape >= 0) {
                quoted.append('\\').append("\"\\/tbnrf".charAt(escape));
            } else if (character < ' ') {
                quoted.append("\\u").append(HexFormat.of().toHexDigits(character));
            } else {
                quoted.append(character);
            }
        }
        return quoted.append('"').toString();
    }

    /** Writes any value, including the contents of an array or an object. */
    private JSONStringer write(Object value) throws JSONException {
        if (value instanceof JSONArray array) {
            array();
            for (int i = 0; i < array.length(); i++) {
                write(array.opt(i));
            }
            return endArray();
        }
        if (value instanceof JSONObject object) {
            object();
            for (String name : object.keySet()) {
                key(name).write(object.opt(name));
            }
            return endObject();
        }
        startValue();
        if (JSONObject.NULL.equals(value) || value instanceof Boolean) {
            text.append(value);
        } else if (value instanceof Number number) {
            text.append(JSONObject.numberToString(number));
        } else {
            text.append(quote(value.toString()));
        }
        return this;
    }

    private JSONStringer begin(char bracket) throws JSONException {
        if (open.isEmpty() && !text.isEmpty()) {
            throw new JSONException("Nesting problem: multiple top-level roots");
        }
        startValue();
        text.append(bracket);
        open.append(bracket);
        scopeIsEmpty = true;
        return this;
    }

    private JSONStringer end(char opening, char closing) throws JSONException {
        if (!inside(opening) || keyAwaitsValue) {
            throw nestingProblem();
        }
        open.setLength(open.length() - 1);
        if (!scopeIsEmpty) {
            newLine();
        }
        text.append(closing);
        scopeIsEmpty = false;
        return this;
    }

    /** Checks that a value may come next, and writes what must precede it. */
    private void startValue() throws JSONException {
        if (inside('{') && !keyAwaitsValue) {
            throw nestingProblem();
        }
        if (inside('[')) {
            startItem();
        }
        keyAwaitsValue = false;
    }

    /** Writes the comma and the line break before an element or a key. */
    private void startItem() {
        if (!scopeIsEmpty) {
            text.append(',');
        }
        scopeIsEmpty = false;
        newLine();
    }

    private void newLine() {
        if (indent != null) {
            text.append('\n').append(indent.repeat(open.length()));
        }
    }

    /** Returns whether the innermost open bracket is this one. */
    private boolean inside(char bracket) {
        return !open.isEmpty() && open.charAt(open.length() - 1) == bracket;
    }

    private static JSONException nestingProblem() {
        return new JSONException("Nesting problem");
    }
}
