package dalvik.system;

import minidvm.loader.PathEntry;

/** Loads from a list of files and folders. The system class loader is one. */
public class PathClassLoader extends BaseDexClassLoader {
    public PathClassLoader(String dexPath, ClassLoader parent) {
        super(dexPath, null, null, parent);
    }

    public PathClassLoader(String dexPath, String librarySearchPath, ClassLoader parent) {
        super(dexPath, null, librarySearchPath, parent);
    }

    /** Boot makes the system loader with this, from the entries that the command line has opened. */
    private PathClassLoader(PathEntry[] entries) {
        super(entries);
    }
}
