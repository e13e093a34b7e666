package org.json;

import java.util.function.Function;

/**
 * A type that the getters of {@link JSONObject} and {@link JSONArray} can return, together with the
 * rule that converts other values to it. For example, {@code getInt} accepts the string "12".
 */
final class Coercion<T> {
    static final Coercion<Boolean> BOOLEAN = new Coercion<>("boolean", Coercion::toBoolean);
    static final Coercion<Number> DOUBLE = new Coercion<>("double", Coercion::toNumber);
    static final Coercion<Number> INT = new Coercion<>("int", Coercion::toNumber);
    static final Coercion<Number> LONG = new Coercion<>("long", Coercion::toNumber);
    static final Coercion<String> STRING =
            new Coercion<>("String", value -> value == null ? null : value.toString());
    static final Coercion<JSONArray> ARRAY =
            new Coercion<>("JSONArray", value -> value instanceof JSONArray array ? array : null);
    static final Coercion<JSONObject> OBJECT = new Coercion<>(
            "JSONObject", value -> value instanceof JSONObject object ? object : null);

    private final String typeName;

    /** Converts a value, or returns null if it cannot be converted. */
    private final Function<Object, T> convert;

    private Coercion(String typeName, Function<Object, T> convert) {
        this.typeName = typeName;
        this.convert = convert;
    }

    /** Converts a value, or returns {@code fallback} if it cannot be converted. */
    T orElse(Object value, T fallback) {
        T converted = convert.apply(value);
        return converted != null ? converted : fallback;
    }

    /**
     * Converts a value, or throws if it cannot be converted. {@code place} is the value's name or
     * index, which goes into the error message. It is null if the value is a whole document.
     */
    T require(Object value, Object place) throws JSONException {
        T converted = convert.apply(value);
        if (converted != null) {
            return converted;
        }
        throw new JSONException(
                "Value " + value + (place == null ? "" : " at " + place) + " of type "
                + value.getClass().getName() + " cannot be converted to " + typeName);
    }

    /** Returns the value, unless it is NaN or infinite, which JSON cannot represent. */
    static <V> V finite(V value) throws JSONException {
        if (value instanceof Number number && !Double.isFinite(number.doubleValue())) {
            throw new JSONException("Forbidden numeric value: " + number.doubleValue());
        }
        return value;
    }

    private static Boolean toBoolean(Object value) {
        if (value instanceof String text
            && (text.equalsIgnoreCase("true") || text.equalsIgnoreCase("false"))) {
            return Boolean.valueOf(text);
        }
        return value instanceof Boolean flag ? flag : null;
    }

    /**
     * Converts a string or a number. A string is parsed as a double, so a string that holds a very
     * large integer loses precision, as it does on Android.
     */
    private static Number toNumber(Object value) {
        if (value instanceof String text) {
            try {
                return Double.valueOf(text);
            } catch (NumberFormatException error) {
                return null;
            }
        }
        return value instanceof Number number ? number : null;
    }
}
