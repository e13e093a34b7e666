package minidvm.loader;

import java.io.File;
import java.io.IOException;
import java.net.MalformedURLException;
import java.net.URL;
import java.nio.ByteBuffer;
import java.security.CodeSource;
import java.security.ProtectionDomain;
import java.security.cert.Certificate;
import sun.net.www.ParseUtil;

/** One element of a class path, which the VM has opened: a dex file, an archive, a folder, or dex in memory. */
public final class PathEntry {
    /** The entry's number in the VM's table. */
    private final int id;
    /** Null for dex in memory. */
    private final String path;

    private PathEntry(int id, String path) {
        this.id = id;
        this.path = path;
    }

    public static PathEntry open(String path) throws IOException {
        return new PathEntry(openFile(path), path);
    }

    /** Copies the buffer's remaining bytes, and leaves its position alone. */
    public static PathEntry open(ByteBuffer buffer) throws IOException {
        byte[] content = new byte[buffer.remaining()];
        buffer.duplicate().get(content);
        return new PathEntry(openBytes(content), null);
    }

    /** A domain whose code source is the file that {@code type} came from, if there is one. */
    public static ProtectionDomain protectionDomain(Class<?> type) {
        String origin = originOf(type);
        CodeSource source = new CodeSource(origin == null ? null : fileUrl(new File(origin)), (Certificate[]) null);
        return new ProtectionDomain(source, null, type.getClassLoader(), null);
    }

    /** Null if this entry has no such resource. */
    public URL findResource(String name) {
        String storedName = resolveResource(name);
        if (storedName == null) {
            return null;
        }
        if (isFolder()) {
            return fileUrl(new File(path, name));
        }
        try {
            String spec = fileUrl(new File(path)) + "!/" + ParseUtil.encodePath(isOverridden(name, storedName) ? storedName : name, false);
            return new URL("jar", "", -1, spec, new ArchiveHandler(this));
        } catch (MalformedURLException e) {
            throw new InternalError(e);
        }
    }

    /** Whether a multi-release jar has a variant of the resource. The URL then names the variant, as in the JDK. */
    private static boolean isOverridden(String name, String storedName) {
        return !storedName.equals(name) && !storedName.equals(name.concat("/"));
    }

    String path() {
        return path;
    }

    @Override
    public String toString() {
        return path == null ? "dex in memory" : (isFolder() ? "directory \"" : "file \"") + path + "\"";
    }

    static URL fileUrl(File file) {
        try {
            return ParseUtil.fileToEncodedURL(file.getAbsoluteFile());
        } catch (MalformedURLException e) {
            throw new InternalError(e);
        }
    }

    /** Defines the class in {@code loader}; null if this entry does not have it. */
    public native Class<?> defineClass(String name, ClassLoader loader);

    /** The binary names of all the classes. */
    public native String[] classNames();

    /**
     * Lets the VM search {@code entries} itself, after the parent, without calling {@code loader}. Only for a loader
     * whose {@code loadClass} does just that.
     */
    public static native void searchDirectly(ClassLoader loader, PathEntry[] entries);

    private native boolean isFolder();

    /** The name that the resource has in this entry; null if there is no such resource. */
    private native String resolveResource(String name);

    native byte[] readResource(String name) throws IOException;

    private static native int openFile(String path) throws IOException;

    private static native int openBytes(byte[] content) throws IOException;

    static native String originOf(Class<?> type);
}
