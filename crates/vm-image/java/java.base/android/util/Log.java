package android.util;

import java.io.PrintWriter;
import java.io.StringWriter;

/**
 * Android's logging class. It writes to standard error in logcat's "tag" format,
 * {@code I/tag: message}.
 */
public final class Log {
    public static final int VERBOSE = 2;
    public static final int DEBUG = 3;
    public static final int INFO = 4;
    public static final int WARN = 5;
    public static final int ERROR = 6;
    public static final int ASSERT = 7;

    /** The letter that stands for each priority, from VERBOSE to ASSERT. */
    private static final String PRIORITY_LETTERS = "VDIWEF";

    private Log() {}

    public static int v(String tag, String message) {
        return println(VERBOSE, tag, message);
    }

    public static int d(String tag, String message) {
        return println(DEBUG, tag, message);
    }

    public static int i(String tag, String message) {
        return println(INFO, tag, message);
    }

    public static int w(String tag, String message) {
        return println(WARN, tag, message);
    }

    public static int e(String tag, String message) {
        return println(ERROR, tag, message);
    }

    public static int wtf(String tag, String message) {
        return wtf(tag, message, null);
    }

    public static int v(String tag, String message, Throwable cause) {
        return log(VERBOSE, tag, message, cause);
    }

    public static int d(String tag, String message, Throwable cause) {
        return log(DEBUG, tag, message, cause);
    }

    public static int i(String tag, String message, Throwable cause) {
        return log(INFO, tag, message, cause);
    }

    public static int w(String tag, String message, Throwable cause) {
        return log(WARN, tag, message, cause);
    }

    public static int e(String tag, String message, Throwable cause) {
        return log(ERROR, tag, message, cause);
    }

    public static int wtf(String tag, String message, Throwable cause) {
        return log(ASSERT, tag, message, cause);
    }

    public static int w(String tag, Throwable cause) {
        return println(WARN, tag, getStackTraceString(cause));
    }

    public static int wtf(String tag, Throwable cause) {
        return wtf(tag, cause.getMessage(), cause);
    }

    /** Returns true for INFO and higher levels, which is the default on a device. */
    public static boolean isLoggable(String tag, int level) {
        return level >= INFO;
    }

    public static String getStackTraceString(Throwable throwable) {
        if (throwable == null) {
            return "";
        }
        StringWriter trace = new StringWriter();
        throwable.printStackTrace(new PrintWriter(trace));
        return trace.toString();
    }

    /**
     * Writes a message, and returns the number of characters written. As in logcat, every line
     * starts with the priority and the tag, so that a part of a message cannot be mistaken for
     * another log entry.
     */
    public static int println(int priority, String tag, String message) {
        if (message == null) {
            throw new NullPointerException("println needs a message");
        }
        char letter = priority >= VERBOSE && priority <= ASSERT
                ? PRIORITY_LETTERS.charAt(priority - VERBOSE)
                : '?';
        StringBuilder text = new StringBuilder();
        for (String line : message.split("\n")) {
            text.append(letter)
                    .append('/')
                    .append(tag == null ? "" : tag)
                    .append(": ")
                    .append(line)
                    .append('\n');
        }
        System.err.print(text);
        return text.length();
    }

    private static int log(int priority, String tag, String message, Throwable cause) {
        return println(priority, tag, message + '\n' + getStackTraceString(cause));
    }
}
