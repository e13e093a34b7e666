package dalvik.system;

import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collections;
import java.util.Enumeration;
import minidvm.loader.PathEntry;

/** The classes of one dex file, jar or APK, for a loader that defines them itself. */
public final class DexFile {
    private final String name;
    /** Null once closed. */
    private volatile PathEntry entry;

    public DexFile(File file) throws IOException {
        this(file.getPath());
    }

    public DexFile(String fileName) throws IOException {
        name = fileName;
        entry = PathEntry.open(fileName);
    }

    /** Nothing is optimised ahead of time, so {@code outputPathName} and {@code flags} are ignored. */
    public static DexFile loadDex(String sourcePathName, String outputPathName, int flags) throws IOException {
        return new DexFile(sourcePathName);
    }

    /** Always false, for a file that exists. */
    public static boolean isDexOptNeeded(String fileName) throws IOException {
        if (!new File(fileName).exists()) {
            throw new FileNotFoundException(fileName);
        }
        return false;
    }

    public String getName() {
        return name;
    }

    /** Defines the class, named with dots or slashes, in {@code loader}; null if this file does not have it. */
    public Class<?> loadClass(String className, ClassLoader loader) {
        return opened().defineClass(className.replace('/', '.'), loader);
    }

    /** The binary names of the classes. */
    public Enumeration<String> entries() {
        return Collections.enumeration(Arrays.asList(opened().classNames()));
    }

    /** Classes that are already loaded go on working. */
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
