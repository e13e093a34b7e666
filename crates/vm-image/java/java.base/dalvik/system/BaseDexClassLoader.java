package dalvik.system;

import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import minidvm.loader.ArchivedLibraries;
import minidvm.loader.PathEntry;

/**
 * The base class of Android's class loaders. It loads classes and resources from a list of dex
 * files, jars, APKs and folders.
 */
public class BaseDexClassLoader extends ClassLoader {
    /** The opened elements of the path, in the order in which they are searched. */
    private final PathEntry[] entries;
    private final String librarySearchPath;

    /**
     * The errors from opening the elements of the path, or null if there were none. As on Android,
     * they are reported only when a class is not found.
     */
    private List<IOException> failures;

    /** The native libraries inside this loader's APKs. It is created on first use. */
    private ArchivedLibraries archivedLibraries;

    /**
     * Creates a loader for the given path. An element that cannot be opened is left out.
     *
     * @param dexPath files and folders, separated by colons
     * @param optimizedDirectory ignored, as on Android since version 8
     * @param librarySearchPath folders of native libraries, separated by colons; may be null
     */
    public BaseDexClassLoader(
            String dexPath, File optimizedDirectory, String librarySearchPath, ClassLoader parent) {
        super(parent);
        this.librarySearchPath = librarySearchPath;
        List<PathEntry> opened = new ArrayList<>();
        for (String path : split(dexPath)) {
            try {
                opened.add(PathEntry.open(path));
            } catch (IOException error) {
                noteFailure(error);
            }
        }
        entries = opened.toArray(new PathEntry[0]);
        allowDirectSearch();
    }

    /** Creates a loader for dex files in memory. */
    BaseDexClassLoader(ByteBuffer[] buffers, String librarySearchPath, ClassLoader parent) {
        super(parent);
        this.librarySearchPath = librarySearchPath;
        List<PathEntry> opened = new ArrayList<>();
        for (ByteBuffer buffer : buffers) {
            try {
                opened.add(PathEntry.open(buffer));
            } catch (IOException error) {
                noteFailure(error);
            }
        }
        entries = opened.toArray(new PathEntry[0]);
        allowDirectSearch();
    }

    /** Creates the system class loader, from entries that the VM has already opened. */
    BaseDexClassLoader(PathEntry[] entries) {
        super(null);
        this.entries = entries;
        librarySearchPath = null;
        PathEntry.searchDirectly(this, entries);
    }

    /**
     * Lets the VM search this loader's entries without calling {@code loadClass}. That is allowed
     * only if this loader's class is exactly one of the standard ones, because any other subclass
     * may override how classes are found.
     */
    private void allowDirectSearch() {
        Class<?> type = getClass();
        if (type == PathClassLoader.class || type == DexClassLoader.class
            || type == InMemoryDexClassLoader.class) {
            PathEntry.searchDirectly(this, entries);
        }
    }

    private void noteFailure(IOException failure) {
        if (failures == null) {
            failures = new ArrayList<>();
        }
        failures.add(failure);
    }

    /** Splits a colon-separated path, and drops its empty elements. */
    private static List<String> split(String searchPath) {
        List<String> paths = new ArrayList<>(Arrays.asList(searchPath.split(":")));
        paths.removeIf(String::isEmpty);
        return paths;
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        for (PathEntry entry : entries) {
            Class<?> found = entry.defineClass(name, this);
            if (found != null) {
                return found;
            }
        }
        ClassNotFoundException absent = new ClassNotFoundException(
                "Didn't find class \"" + name + "\" on path: " + describePath());
        if (failures != null) {
            failures.forEach(absent::addSuppressed);
        }
        throw absent;
    }

    @Override
    protected URL findResource(String name) {
        for (PathEntry entry : entries) {
            URL url = entry.findResource(name);
            if (url != null) {
                return url;
            }
        }
        return null;
    }

    @Override
    protected Enumeration<URL> findResources(String name) {
        List<URL> urls = new ArrayList<>();
        for (PathEntry entry : entries) {
            URL url = entry.findResource(name);
            if (url != null) {
                urls.add(url);
            }
        }
        return Collections.enumeration(urls);
    }

    @Override
    public String findLibrary(String name) {
        for (String folder : split(librarySearchPath == null ? "" : librarySearchPath)) {
            File library = new File(folder, System.mapLibraryName(name));
            if (library.isFile()) {
                return library.getAbsolutePath();
            }
        }
        return archivedLibraries().find(System.mapLibraryName(name));
    }

    private synchronized ArchivedLibraries archivedLibraries() {
        if (archivedLibraries == null) {
            archivedLibraries = new ArchivedLibraries(entries);
        }
        return archivedLibraries;
    }

    @Override
    public String toString() {
        return getClass().getName() + "[" + describePath() + "]";
    }

    private String describePath() {
        return "DexPathList[" + Arrays.toString(entries) + "]";
    }
}
