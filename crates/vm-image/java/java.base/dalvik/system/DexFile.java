package dalvik.system;

import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collections;
import java.util.Enumeration;
import minidvm.loader.PathEntry;

/**
 * Android's handle for one dex file, jar or APK. A custom class loader uses it to list the file's
 * classes and to define them.
 */
public final class DexFile {
    private final String name;

    /** The opened file, or null after {@link #close}. */
    private volatile PathEntry entry;

    public DexFile(File file) throws IOException {
        this(file.getPath());
    }

    public DexFile(String fileName) throws IOException {
        name = fileName;
        entry = PathEntry.open(fileName);
    }

    /**
     * Opens a file. minidvm optimises nothing ahead of time, so {@code outputPathName} and
     * {@code flags} are ignored.
     */
    public static DexFile loadDex(String sourcePathName, String outputPathName, int flags)
            throws IOException {
        return new DexFile(sourcePathName);
    }

    /**
     * Returns false for any file that exists, because minidvm runs dex files as they are. Android
     * first optimises them, in a step that it calls dexopt.
     */
    public static boolean isDexOptNeeded(String fileName) throws IOException {
        if (!new File(fileName).exists()) {
            throw new FileNotFoundException(fileName);
        }
        return false;
    }

    public String getName() {
        return name;
    }

    /**
     * Defines a class in {@code loader}, or returns null if this file does not have it. The name
     * may be written with dots or with slashes.
     */
    public Class<?> loadClass(String className, ClassLoader loader) {
        return opened().defineClass(className.replace('/', '.'), loader);
    }

    /** Returns the binary names of the file's classes. */
    public Enumeration<String> entries() {
        return Collections.enumeration(Arrays.asList(opened().classNames()));
    }

    /** Closes this handle. The classes that were loaded through it go on working. */
    public void close() throws IOException {
        entry = null;
    }

    @Override
    public String toString() {
        return name;
    }

    private PathEntry opened() {
        PathEntry opened = entry;
        if (opened == null) {
            throw new IllegalStateException(name + " is closed");
        }
        return opened;
    }
}
