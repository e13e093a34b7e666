package org.json;

import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;

/**
 * Android's JSON array. Its getters convert between types where they can. If an element is absent
 * or cannot be converted, a {@code get} method throws and an {@code opt} method returns a fallback.
 */
public class JSONArray {
    private final List<Object> elements = new ArrayList<>();

    public JSONArray() {}

    public JSONArray(Collection<?> source) {
        if (source != null) {
            source.forEach(element -> elements.add(JSONObject.wrap(element)));
        }
    }

    public JSONArray(JSONTokener source) throws JSONException {
        elements.addAll(Coercion.ARRAY.require(source.nextValue(), null).elements);
    }

    public JSONArray(String json) throws JSONException {
        this(new JSONTokener(json));
    }

    public JSONArray(Object array) throws JSONException {
        if (!array.getClass().isArray()) {
            throw new JSONException("Not a primitive array: " + array.getClass());
        }
        for (int i = 0; i < Array.getLength(array); i++) {
            elements.add(JSONObject.wrap(Array.get(array, i)));
        }
    }

    public int length() {
        return elements.size();
    }

    public boolean isNull(int index) {
        return JSONObject.NULL.equals(opt(index));
    }

    public Object remove(int index) {
        return inRange(index) ? elements.remove(index) : null;
    }

    public JSONArray put(boolean value) {
        return put((Object) value);
    }

    public JSONArray put(double value) throws JSONException {
        return put(Coercion.<Object>finite(value));
    }

    public JSONArray put(int value) {
        return put((Object) value);
    }

    public JSONArray put(long value) {
        return put((Object) value);
    }

    public JSONArray put(Object value) {
        elements.add(value);
        return this;
    }

    public JSONArray put(int index, boolean value) throws JSONException {
        return put(index, (Object) value);
    }

    public JSONArray put(int index, double value) throws JSONException {
        return put(index, (Object) value);
    }

    public JSONArray put(int index, int value) throws JSONException {
        return put(index, (Object) value);
    }

    public JSONArray put(int index, long value) throws JSONException {
        return put(index, (Object) value);
    }

    /** Sets an element, and first pads the array with nulls if it is too short. */
    public JSONArray put(int index, Object value) throws JSONException {
        Coercion.finite(value);
        while (elements.size() <= index) {
            elements.add(null);
        }
        elements.set(index, value);
        return this;
    }

    public Object get(int index) throws JSONException {
        if (!inRange(index)) {
            throw new JSONException("Index " + index + " out of range [0.." + length() + ")");
        }
        if (opt(index) == null) {
            throw new JSONException("Value at " + index + " is null.");
        }
        return opt(index);
    }

    public boolean getBoolean(int index) throws JSONException {
        return get(index, Coercion.BOOLEAN);
    }

    public double getDouble(int index) throws JSONException {
        return get(index, Coercion.DOUBLE).doubleValue();
    }

    public int getInt(int index) throws JSONException {
        return get(index, Coercion.INT).intValue();
    }

    public long getLong(int index) throws JSONException {
        return get(index, Coercion.LONG).longValue();
    }

    public String getString(int index) throws JSONException {
        return get(index, Coercion.STRING);
    }

    public JSONArray getJSONArray(int index) throws JSONException {
        return get(index, Coercion.ARRAY);
    }

    public JSONObject getJSONObject(int index) throws JSONException {
        return get(index, Coercion.OBJECT);
    }

    public Object opt(int index) {
        return inRange(index) ? elements.get(index) : null;
    }

    public boolean optBoolean(int index) {
        return optBoolean(index, false);
    }

    public double optDouble(int index) {
        return optDouble(index, Double.NaN);
    }

    public int optInt(int index) {
        return optInt(index, 0);
    }

    public long optLong(int index) {
        return optLong(index, 0);
    }

    public String optString(int index) {
        return optString(index, "");
    }

    public JSONArray optJSONArray(int index) {
        return Coercion.ARRAY.orElse(opt(index), null);
    }

    public JSONObject optJSONObject(int index) {
        return Coercion.OBJECT.orElse(opt(index), null);
    }

    public boolean optBoolean(int index, boolean fallback) {
        return Coercion.BOOLEAN.orElse(opt(index), fallback);
    }

    public double optDouble(int index, double fallback) {
        return Coercion.DOUBLE.orElse(opt(index), fallback).doubleValue();
    }

    public int optInt(int index, int fallback) {
        return Coercion.INT.orElse(opt(index), fallback).intValue();
    }

    public long optLong(int index, long fallback) {
        return Coercion.LONG.orElse(opt(index), fallback).longValue();
    }

    public String optString(int index, String fallback) {
        return Coercion.STRING.orElse(opt(index), fallback);
    }

    /** Pairs each name with the element at the same index. Returns null if there are no pairs. */
    public JSONObject toJSONObject(JSONArray names) throws JSONException {
        int count = Math.min(names.length(), length());
        if (count == 0) {
            return null;
        }
        JSONObject object = new JSONObject();
        for (int i = 0; i < count; i++) {
            object.put(names.optString(i, null), opt(i));
        }
        return object;
    }

    /**
     * Returns the elements as JSON text, with the separator between them. Strings keep their
     * quotes.
     */
    public String join(String separator) throws JSONException {
        List<String> written = new ArrayList<>();
        for (Object element : elements) {
            written.add(JSONStringer.fragment(element));
        }
        return String.join(separator, written);
    }

    /** Returns compact JSON text, or null if a value cannot be written as JSON. */
    @Override
    public String toString() {
        return JSONStringer.compact(this);
    }

    public String toString(int indent) throws JSONException {
        return JSONStringer.indented(this, indent);
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof JSONArray array && array.elements.equals(elements);
    }

    @Override
    public int hashCode() {
        return elements.hashCode();
    }

    private boolean inRange(int index) {
        return index >= 0 && index < elements.size();
    }

    private <T> T get(int index, Coercion<T> type) throws JSONException {
        return type.require(get(index), index);
    }
}
