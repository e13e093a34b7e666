package java.lang;

import minidvm.overlay.Add;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

@Patch("java.lang.String")
final class StringPatch {
    @Shadow private byte[] value;
    @Shadow private byte coder;

    /** Android's VM does this itself, so the exception has its message, and no frame lies below this one. */
    @Replace
    public char charAt(int index) {
        byte[] bytes = value;
        if (coder == String.LATIN1) {
            if (index >= 0 && index < bytes.length) {
                return (char) (bytes[index] & 0xff);
            }
        } else if (index >= 0 && index < bytes.length >> 1) {
            return StringUTF16.getChar(bytes, index);
        }
        throw new StringIndexOutOfBoundsException(outOfBounds(index));
    }

    @Add
    private String outOfBounds(int index) {
        return "length=" + (value.length >> coder) + "; index=" + index;
    }
}
