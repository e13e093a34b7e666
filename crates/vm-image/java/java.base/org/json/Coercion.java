package org.json;

import java.util.function.Function;

/** A type that the getters of objects and arrays offer, and the way that other values become one. */
final class Coercion<T> {
    static final Coercion<Boolean> BOOLEAN = new Coercion<>("boolean", Coercion::toBoolean);
    static final Coercion<Number> DOUBLE = new Coercion<>("double", Coercion::toNumber);
    static final Coercion<Number> INT = new Coercion<>("int", Coercion::toNumber);
    static final Coercion<Number> LONG = new Coercion<>("long", Coercion::toNumber);
    static final Coercion<String> STRING = new Coercion<>("String", value -> value == null ? null : value.toString());
    static final Coercion<JSONArray> ARRAY = new Coercion<>("JSONArray", value -> value instanceof JSONArray a ? a : null);
    static final Coercion<JSONObject> OBJECT =
        new Coercion<>("JSONObject", value -> value instanceof JSONObject o ? o : null);

    private final String typeName;
    /** Gives null for a value that does not convert. */
    private final Function<Object, T> convert;

    private Coercion(String typeName, Function<Object, T> convert) {
        this.typeName = typeName;
        this.convert = convert;
    }

    T orElse(Object value, T fallback) {
        T converted = convert.apply(value);
        return converted != null ? converted : fallback;
    }

    /** {@code place} is the value's name or index, or null for a whole document. */
    T require(Object value, Object place) throws JSONException {
        T converted = convert.apply(value);
        if (converted != null) return converted;
        throw new JSONException("Value " + value + (place == null ? "" : " at " + place)
            + " of type " + value.getClass().getName() + " cannot be converted to " + typeName);
    }

    /** Passes anything but the numbers that JSON cannot spell. */
    static <V> V finite(V value) throws JSONException {
        if (value instanceof Number number && !Double.isFinite(number.doubleValue())) {
            throw new JSONException("Forbidden numeric value: " + number.doubleValue());
        }
        return value;
    }

    private static Boolean toBoolean(Object value) {
        if (value instanceof String text && (text.equalsIgnoreCase("true") || text.equalsIgnoreCase("false"))) {
            return Boolean.valueOf(text);
        }
        return value instanceof Boolean flag ? flag : null;
    }

    /** Text goes through a double, so a long in quotes loses digits, as it does on Android. */
    private static Number toNumber(Object value) {
        if (value instanceof String text) {
            try {
                return Double.valueOf(text);
            } catch (NumberFormatException e) {
                return null;
            }
        }
        return value instanceof Number number ? number : null;
    }
}
