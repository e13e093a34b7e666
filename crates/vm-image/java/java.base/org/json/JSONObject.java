package org.json;

import java.util.Collection;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/**
 * Android's JSON object. It keeps its names in the order of insertion, and its getters convert
 * between types where they can. If a value is absent or cannot be converted, a {@code get} method
 * throws and an {@code opt} method returns a fallback.
 */
public class JSONObject {
    /** Stands for JSON's {@code null}. Java's null means instead that there is no value. */
    public static final Object NULL = new Object() {
        @Override
        public boolean equals(Object other) {
            return other == this || other == null;
        }

        @Override
        public int hashCode() {
            return 0;
        }

        @Override
        public String toString() {
            return "null";
        }
    };

    private final Map<String, Object> members = new LinkedHashMap<>();

    public JSONObject() {}

    public JSONObject(Map<?, ?> source) {
        source.forEach((key, value) -> {
            String name = Objects.requireNonNull((String) key, "key == null");
            members.put(name, wrap(value));
        });
    }

    public JSONObject(JSONTokener source) throws JSONException {
        members.putAll(Coercion.OBJECT.require(source.nextValue(), null).members);
    }

    public JSONObject(String json) throws JSONException {
        this(new JSONTokener(json));
    }

    public JSONObject(JSONObject source, String[] names) throws JSONException {
        for (String name : names) {
            if (source.opt(name) != null) {
                members.put(name, source.opt(name));
            }
        }
    }

    public int length() {
        return members.size();
    }

    public boolean has(String name) {
        return members.containsKey(name);
    }

    public boolean isNull(String name) {
        return NULL.equals(opt(name));
    }

    public Object remove(String name) {
        return members.remove(name);
    }

    public Iterator<String> keys() {
        return members.keySet().iterator();
    }

    public Set<String> keySet() {
        return members.keySet();
    }

    public JSONArray names() {
        return members.isEmpty() ? null : new JSONArray(members.keySet());
    }

    public JSONObject put(String name, boolean value) throws JSONException {
        return put(name, (Object) value);
    }

    public JSONObject put(String name, double value) throws JSONException {
        return put(name, (Object) value);
    }

    public JSONObject put(String name, int value) throws JSONException {
        return put(name, (Object) value);
    }

    public JSONObject put(String name, long value) throws JSONException {
        return put(name, (Object) value);
    }

    /** Sets the value of a name. A null value removes the name. */
    public JSONObject put(String name, Object value) throws JSONException {
        if (value == null) {
            members.remove(name);
        } else {
            members.put(requireName(name), Coercion.finite(value));
        }
        return this;
    }

    public JSONObject putOpt(String name, Object value) throws JSONException {
        return name == null || value == null ? this : put(name, value);
    }

    /**
     * Stores a value under a name. If the name already has a value, the old and new values are
     * collected in an array.
     */
    public JSONObject accumulate(String name, Object value) throws JSONException {
        Object present = opt(requireName(name));
        if (present == null) {
            return put(name, value);
        }
        JSONArray values =
                present instanceof JSONArray array ? array : new JSONArray().put(present);
        return put(name, values.put(Coercion.finite(value)));
    }

    /** Appends a value to the array under a name, and creates the array if there is none. */
    public JSONObject append(String name, Object value) throws JSONException {
        Object present = has(requireName(name)) ? opt(name) : new JSONArray();
        if (!(present instanceof JSONArray values)) {
            throw new JSONException("Key " + name + " is not a JSONArray");
        }
        return put(name, values.put(Coercion.finite(value)));
    }

    public Object get(String name) throws JSONException {
        Object value = opt(name);
        if (value == null) {
            throw new JSONException("No value for " + name);
        }
        return value;
    }

    public boolean getBoolean(String name) throws JSONException {
        return get(name, Coercion.BOOLEAN);
    }

    public double getDouble(String name) throws JSONException {
        return get(name, Coercion.DOUBLE).doubleValue();
    }

    public int getInt(String name) throws JSONException {
        return get(name, Coercion.INT).intValue();
    }

    public long getLong(String name) throws JSONException {
        return get(name, Coercion.LONG).longValue();
    }

    public String getString(String name) throws JSONException {
        return get(name, Coercion.STRING);
    }

    public JSONArray getJSONArray(String name) throws JSONException {
        return get(name, Coercion.ARRAY);
    }

    public JSONObject getJSONObject(String name) throws JSONException {
        return get(name, Coercion.OBJECT);
    }

    public Object opt(String name) {
        return members.get(name);
    }

    public boolean optBoolean(String name) {
        return optBoolean(name, false);
    }

    public double optDouble(String name) {
        return optDouble(name, Double.NaN);
    }

    public int optInt(String name) {
        return optInt(name, 0);
    }

    public long optLong(String name) {
        return optLong(name, 0);
    }

    public String optString(String name) {
        return optString(name, "");
    }

    public JSONArray optJSONArray(String name) {
        return Coercion.ARRAY.orElse(opt(name), null);
    }

    public JSONObject optJSONObject(String name) {
        return Coercion.OBJECT.orElse(opt(name), null);
    }

    public boolean optBoolean(String name, boolean fallback) {
        return Coercion.BOOLEAN.orElse(opt(name), fallback);
    }

    public double optDouble(String name, double fallback) {
        return Coercion.DOUBLE.orElse(opt(name), fallback).doubleValue();
    }

    public int optInt(String name, int fallback) {
        return Coercion.INT.orElse(opt(name), fallback).intValue();
    }

    public long optLong(String name, long fallback) {
        return Coercion.LONG.orElse(opt(name), fallback).longValue();
    }

    public String optString(String name, String fallback) {
        return Coercion.STRING.orElse(opt(name), fallback);
    }

    public JSONArray toJSONArray(JSONArray names) throws JSONException {
        if (names == null || names.length() == 0) {
            return null;
        }
        JSONArray values = new JSONArray();
        for (int i = 0; i < names.length(); i++) {
            values.put(opt(names.optString(i, null)));
        }
        return values;
    }

    /** Returns compact JSON text, or null if a value cannot be written as JSON. */
    @Override
    public String toString() {
        return JSONStringer.compact(this);
    }

    public String toString(int indent) throws JSONException {
        return JSONStringer.indented(this, indent);
    }

    /**
     * Formats a number as JSON. A whole number is written without a fraction, whatever its type.
     */
    public static String numberToString(Number number) throws JSONException {
        if (number == null) {
            throw new JSONException("Number must be non-null");
        }
        double value = Coercion.finite(number).doubleValue();
        if (number.equals(-0.0)) {
            return "-0";
        }
        return value == number.longValue() ? Long.toString(number.longValue()) : number.toString();
    }

    public static String quote(String text) {
        return JSONStringer.quote(text == null ? "" : text);
    }

    /**
     * Converts a Java value to one that JSON can hold, or returns null if it cannot be converted.
     * As on Android, an object that has no JSON equivalent becomes a string if its class is in a
     * {@code java.*} package.
     */
    public static Object wrap(Object value) {
        if (NULL.equals(value)) {
            return NULL;
        }
        if (value instanceof JSONArray || value instanceof JSONObject || value instanceof String
            || value instanceof Boolean || value instanceof Character || value instanceof Byte
            || value instanceof Short || value instanceof Integer || value instanceof Long
            || value instanceof Float || value instanceof Double) {
            return value;
        }
        try {
            if (value instanceof Collection<?> collection) {
                return new JSONArray(collection);
            }
            if (value instanceof Map<?, ?> map) {
                return new JSONObject(map);
            }
            if (value.getClass().isArray()) {
                return new JSONArray(value);
            }
        } catch (JSONException | RuntimeException error) {
            return null;
        }
        return value.getClass().getName().startsWith("java.") ? value.toString() : null;
    }

    private <T> T get(String name, Coercion<T> type) throws JSONException {
        return type.require(get(name), name);
    }

    private static String requireName(String name) throws JSONException {
        if (name == null) {
            throw new JSONException("Names must be non-null");
        }
        return name;
    }
}
