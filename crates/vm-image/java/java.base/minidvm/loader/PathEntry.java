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

/**
 * One element of a class path: a dex file, an archive, a folder, or a dex file in memory. The VM
 * opens it and keeps its contents, and this object is a handle for it.
 */
public final class PathEntry {
    /** The index of this entry in the VM's table of open entries. */
    private final int id;

    /** The path of the file or folder, or null for a dex file in memory. */
    private final String path;

    private PathEntry(int id, String path) {
        this.id = id;
        this.path = path;
    }

    /** Opens a dex file, an archive or a folder. */
    public static PathEntry open(String path) throws IOException {
        return new PathEntry(openFile(path), path);
    }

    /** Opens a copy of the buffer's remaining bytes, without changing its position. */
    public static PathEntry open(ByteBuffer buffer) throws IOException {
        byte[] content = new byte[buffer.remaining()];
        buffer.duplicate().get(content);
        return new PathEntry(openBytes(content), null);
    }

    /**
     * Returns a protection domain whose code source is the file that {@code type} came from, if
     * there is one.
     */
    public static ProtectionDomain protectionDomain(Class<?> type) {
        String origin = originOf(type);
        CodeSource source = new CodeSource(
                origin == null ? null : fileUrl(new File(origin)), (Certificate[]) null);
        return new ProtectionDomain(source, null, type.getClassLoader(), null);
    }

    /** Returns the URL of a resource, or null if this entry does not have it. */
    public URL findResource(String name) {
        String storedName = resolveResource(name);
        if (storedName == null) {
            return null;
        }
        if (isFolder()) {
            return fileUrl(new File(path, name));
        }
        try {
            String entryName = isOverridden(name, storedName) ? storedName : name;
            String spec = fileUrl(new File(path)) + "!/" + ParseUtil.encodePath(entryName, false);
            return new URL("jar", "", -1, spec, new ArchiveHandler(this));
        } catch (MalformedURLException error) {
            throw new InternalError(error);
        }
    }

    /**
     * Returns whether a multi-release jar has a variant of the resource for a newer Java version.
     * As in the JDK, the URL then names that variant. {@code storedName} is the name under which
     * the jar stores the resource. If it is just {@code name} followed by a slash, it names a
     * folder, not a variant.
     */
    private static boolean isOverridden(String name, String storedName) {
        return !storedName.equals(name) && !storedName.equals(name.concat("/"));
    }

    String path() {
        return path;
    }

    @Override
    public String toString() {
        return path == null ? "dex in memory"
                            : (isFolder() ? "directory \"" : "file \"") + path + "\"";
    }

    static URL fileUrl(File file) {
        try {
            return ParseUtil.fileToEncodedURL(file.getAbsoluteFile());
        } catch (MalformedURLException error) {
            throw new InternalError(error);
        }
    }

    /** Defines a class in {@code loader}, or returns null if this entry does not have it. */
    public native Class<?> defineClass(String name, ClassLoader loader);

    /** Returns the binary names of all classes in this entry. */
    public native String[] classNames();

    /**
     * Lets the VM find the classes of {@code loader} without calling its {@code loadClass}. The VM
     * searches the loader's parent and then {@code entries}, so this may be used only for a loader
     * whose {@code loadClass} does exactly that.
     */
    public static native void searchDirectly(ClassLoader loader, PathEntry[] entries);

    private native boolean isFolder();

    /**
     * Returns the name under which this entry stores a resource, or null if it has no such
     * resource.
     */
    private native String resolveResource(String name);

    native byte[] readResource(String name) throws IOException;

    /** Opens a file or folder in the VM, and returns the id of the new entry. */
    private static native int openFile(String path) throws IOException;

    /** Opens a dex file from its bytes, and returns the id of the new entry. */
    private static native int openBytes(byte[] content) throws IOException;

    /** Returns the path of the entry that a class was loaded from, or null if it has none. */
    static native String originOf(Class<?> type);
}
