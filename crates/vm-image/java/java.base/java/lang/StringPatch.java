package java.lang;

import minidvm.overlay.Add;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/**
 * Makes {@code charAt} fail as it does on Android.
 *
 * <p>The JDK checks the index in helper methods, which appear in the stack trace, and has its own
 * message. On Android the VM implements {@code charAt}. This patch throws an exception with
 * Android's message, with {@code charAt} as the top frame.
 */
@Patch("java.lang.String")
final class StringPatch {
    @Shadow private byte[] value;
    @Shadow private byte coder;

    @Replace
    public char charAt(int index) {
        byte[] bytes = value;
        if (coder == String.LATIN1) {
            if (index >= 0 && index < bytes.length) {
                return (char) (bytes[index] & 0xff);
            }
        } else if (index >= 0 && index < (bytes.length >> 1)) {
            return StringUTF16.getChar(bytes, index);
        }
        throw new StringIndexOutOfBoundsException(outOfBounds(index));
    }

    /** Returns Android's message. {@code coder} is 0 for one byte per character and 1 for two. */
    @Add
    private String outOfBounds(int index) {
        return "length=" + (value.length >> coder) + "; index=" + index;
    }
}
