package org.json;

import java.util.Collection;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/** Android's JSON object: it keeps its names in order, and its getters coerce between types. */
public class JSONObject {
    /** JSON's null. Java's null means that there is no value. */
    public static final Object NULL = new Object() {
        @Override public boolean equals(Object other) { return other == this || other == null; }
        @Override public int hashCode() { return 0; }
        @Override public String toString() { return "null"; }
    };

    private final Map<String, Object> members = new LinkedHashMap<>();

    public JSONObject() {}

    public JSONObject(Map<?, ?> source) {
        source.forEach((name, value) -> members.put(Objects.requireNonNull((String) name, "key == null"), wrap(value)));
    }

    public JSONObject(JSONTokener source) throws JSONException {
        members.putAll(Coercion.OBJECT.require(source.nextValue(), null).members);
    }

    public JSONObject(String json) throws JSONException {
        this(new JSONTokener(json));
    }

    public JSONObject(JSONObject source, String[] names) throws JSONException {
        for (String name : names) {
            if (source.opt(name) != null) members.put(name, source.opt(name));
        }
    }

    public int length() { return members.size(); }
    public boolean has(String name) { return members.containsKey(name); }
    public boolean isNull(String name) { return NULL.equals(opt(name)); }
    public Object remove(String name) { return members.remove(name); }
    public Iterator<String> keys() { return members.keySet().iterator(); }
    public Set<String> keySet() { return members.keySet(); }
    public JSONArray names() { return members.isEmpty() ? null : new JSONArray(members.keySet()); }

    public JSONObject put(String name, boolean value) throws JSONException { return put(name, (Object) value); }
    public JSONObject put(String name, double value) throws JSONException { return put(name, (Object) value); }
    public JSONObject put(String name, int value) throws JSONException { return put(name, (Object) value); }
    public JSONObject put(String name, long value) throws JSONException { return put(name, (Object) value); }

    /** A null value removes the name. */
    public JSONObject put(String name, Object value) throws JSONException {
        if (value == null) members.remove(name);
        else members.put(checked(name), Coercion.finite(value));
        return this;
    }

    public JSONObject putOpt(String name, Object value) throws JSONException {
        return name == null || value == null ? this : put(name, value);
    }

    /** Like {@link #put}, but a second value under one name makes an array. */
    public JSONObject accumulate(String name, Object value) throws JSONException {
        Object present = opt(checked(name));
        if (present == null) return put(name, value);
        JSONArray values = present instanceof JSONArray array ? array : new JSONArray().put(present);
        return put(name, values.put(Coercion.finite(value)));
    }

    public JSONObject append(String name, Object value) throws JSONException {
        Object present = has(checked(name)) ? opt(name) : new JSONArray();
        if (!(present instanceof JSONArray values)) throw new JSONException("Key " + name + " is not a JSONArray");
        return put(name, values.put(Coercion.finite(value)));
    }

    public Object get(String name) throws JSONException {
        Object value = opt(name);
        if (value == null) throw new JSONException("No value for " + name);
        return value;
    }

    public boolean getBoolean(String name) throws JSONException { return get(name, Coercion.BOOLEAN); }
    public double getDouble(String name) throws JSONException { return get(name, Coercion.DOUBLE).doubleValue(); }
    public int getInt(String name) throws JSONException { return get(name, Coercion.INT).intValue(); }
    public long getLong(String name) throws JSONException { return get(name, Coercion.LONG).longValue(); }
    public String getString(String name) throws JSONException { return get(name, Coercion.STRING); }
    public JSONArray getJSONArray(String name) throws JSONException { return get(name, Coercion.ARRAY); }
    public JSONObject getJSONObject(String name) throws JSONException { return get(name, Coercion.OBJECT); }

    public Object opt(String name) { return members.get(name); }
    public boolean optBoolean(String name) { return optBoolean(name, false); }
    public double optDouble(String name) { return optDouble(name, Double.NaN); }
    public int optInt(String name) { return optInt(name, 0); }
    public long optLong(String name) { return optLong(name, 0); }
    public String optString(String name) { return optString(name, ""); }
    public JSONArray optJSONArray(String name) { return Coercion.ARRAY.orElse(opt(name), null); }
    public JSONObject optJSONObject(String name) { return Coercion.OBJECT.orElse(opt(name), null); }

    public boolean optBoolean(String name, boolean other) { return Coercion.BOOLEAN.orElse(opt(name), other); }
    public double optDouble(String name, double other) { return Coercion.DOUBLE.orElse(opt(name), other).doubleValue(); }
    public int optInt(String name, int other) { return Coercion.INT.orElse(opt(name), other).intValue(); }
    public long optLong(String name, long other) { return Coercion.LONG.orElse(opt(name), other).longValue(); }
    public String optString(String name, String other) { return Coercion.STRING.orElse(opt(name), other); }

    public JSONArray toJSONArray(JSONArray names) throws JSONException {
        if (names == null || names.length() == 0) return null;
        JSONArray values = new JSONArray();
        for (int i = 0; i < names.length(); i++) values.put(opt(names.optString(i, null)));
        return values;
    }

    /** Null if a value cannot be written. */
    @Override
    public String toString() {
        return JSONStringer.compact(this);
    }

    public String toString(int indent) throws JSONException {
        return JSONStringer.indented(this, indent);
    }

    /** A whole number is written without a fraction, whatever its type. */
    public static String numberToString(Number number) throws JSONException {
        if (number == null) throw new JSONException("Number must be non-null");
        double value = Coercion.finite(number).doubleValue();
        if (number.equals(-0.0)) return "-0";
        return value == number.longValue() ? Long.toString(number.longValue()) : number.toString();
    }

    public static String quote(String text) {
        return JSONStringer.quote(text == null ? "" : text);
    }

    /** The JSON form of a Java value, or null if it has none. */
    public static Object wrap(Object value) {
        if (NULL.equals(value)) return NULL;
        if (value instanceof JSONArray || value instanceof JSONObject || value instanceof String
            || value instanceof Boolean || value instanceof Character || value instanceof Byte || value instanceof Short
            || value instanceof Integer || value instanceof Long || value instanceof Float || value instanceof Double) {
            return value;
        }
        try {
            if (value instanceof Collection<?> collection) return new JSONArray(collection);
            if (value instanceof Map<?, ?> map) return new JSONObject(map);
            if (value.getClass().isArray()) return new JSONArray(value);
        } catch (JSONException | RuntimeException e) {
            return null;
        }
        return value.getClass().getName().startsWith("java.") ? value.toString() : null;
    }

    private <T> T get(String name, Coercion<T> type) throws JSONException {
        return type.require(get(name), name);
    }

    private static String checked(String name) throws JSONException {
        if (name == null) throw new JSONException("Names must be non-null");
        return name;
    }
}
