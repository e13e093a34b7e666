package java.io;

import minidvm.overlay.Add;
import minidvm.overlay.Lazy;
import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;
import sun.nio.cs.UTF_8;

/**
 * The standard streams are UTF-8 and encode well-formed text in one step. They get the JDK's chain of writers, with
 * its two dozen classes, only when they meet half a surrogate pair or an array of characters.
 */
@Patch("java.io.PrintStream")
final class PrintStreamPatch extends FilterOutputStream {
    @Shadow private boolean autoFlush;
    @Shadow private BufferedWriter textOut;
    @Shadow private OutputStreamWriter charOut;
    /** Whether this is a standard stream that has not needed its writers. Guarded by the stream's lock. */
    @Add private boolean direct;

    @Shadow @Override public native void write(byte[] bytes, int offset, int length);
    @Original("write") private native void writeThroughWriters(String text);
    @Original("writeln") private native void writeLineThroughWriters(String text);
    @Original("newLine") private native void newLineThroughWriters();

    /** UTF-8 for {@code text} followed by {@code end}; null if either has an unpaired surrogate. */
    @Add private static native byte[] encode(String text, String end);

    /** Makes a standard stream. */
    @Add
    private PrintStreamPatch(FileDescriptor descriptor) {
        super(new BufferedOutputStream(new FileOutputStream(descriptor), 128));
        autoFlush = true;
        direct = true;
    }

    @Replace
    private void write(String text) {
        if (!writeDirectly(text, "")) {
            writeThroughWriters(text);
        }
    }

    @Replace
    private void writeln(String text) {
        if (!writeDirectly(text, System.lineSeparator())) {
            writeLineThroughWriters(text);
        }
    }

    @Replace
    private void newLine() {
        if (!writeDirectly("", System.lineSeparator())) {
            newLineThroughWriters();
        }
    }

    @Add
    private synchronized boolean writeDirectly(String text, String end) {
        byte[] bytes = direct ? encode(text, end) : null;
        if (bytes != null) {
            write(bytes, 0, bytes.length);
        }
        return bytes != null;
    }

    @Lazy("textOut")
    private BufferedWriter textOut() {
        if (direct) {
            direct = false;
            charOut = new OutputStreamWriter(this, UTF_8.INSTANCE);
            textOut = new BufferedWriter(charOut);
        }
        return textOut;
    }
}
