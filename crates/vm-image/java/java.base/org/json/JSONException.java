package org.json;

/**
 * Reports malformed JSON, or a value that is absent or cannot be converted to the requested type.
 */
public class JSONException extends Exception {
    private static final long serialVersionUID = 1;

    public JSONException(String message) {
        super(message);
    }

    public JSONException(String message, Throwable cause) {
        super(message, cause);
    }

    public JSONException(Throwable cause) {
        super(cause);
    }
}
