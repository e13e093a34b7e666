package java.io;

import minidvm.overlay.Add;
import minidvm.overlay.Lazy;
import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;
import sun.nio.cs.UTF_8;

/**
 * Makes {@code System.out} and {@code System.err} cheap to create.
 *
 * <p>The JDK's {@code PrintStream} encodes text through a chain of writers, which loads about two
 * dozen classes. To keep start-up short, our standard streams encode text to UTF-8 with one native
 * call instead. They create the JDK's writers only when they are given an unpaired surrogate or an
 * array of characters, or when they are closed. All other print streams behave as in the JDK.
 */
@Patch("java.io.PrintStream")
final class PrintStreamPatch extends FilterOutputStream {
    /**
     * The size of a standard stream's buffer. It can be small, because the stream flushes after
     * every print.
     */
    @Add private static final int BUFFER_BYTES = 128;

    @Shadow private boolean autoFlush;
    @Shadow private BufferedWriter textOut;
    @Shadow private OutputStreamWriter charOut;

    /**
     * Whether this is a standard stream that has not yet needed its writers. The stream's lock
     * guards it.
     */
    @Add private boolean direct;

    @Shadow @Override public native void write(byte[] bytes, int offset, int length);

    @Original("write") private native void writeThroughWriters(String text);

    @Original("writeln") private native void writeLineThroughWriters(String text);

    @Original("newLine") private native void newLineThroughWriters();

    /**
     * Returns the UTF-8 bytes of {@code text} followed by {@code end}, or null if either has an
     * unpaired surrogate.
     */
    @Add private static native byte[] encode(String text, String end);

    /** Creates a standard stream, which has no writers yet. */
    @Add
    private PrintStreamPatch(FileDescriptor descriptor) {
        super(new BufferedOutputStream(new FileOutputStream(descriptor), BUFFER_BYTES));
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

    /**
     * Writes {@code text} and then {@code end} without using the JDK's writers. Returns false,
     * having written nothing, if the writers are needed.
     */
    @Add
    private synchronized boolean writeDirectly(String text, String end) {
        byte[] bytes = direct ? encode(text, end) : null;
        if (bytes != null) {
            write(bytes, 0, bytes.length);
        }
        return bytes != null;
    }

    /**
     * Creates the writers when the JDK's code first reads the field {@code textOut}. From then on,
     * the stream writes all text through them.
     */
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
