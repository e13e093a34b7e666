package dalvik.system;

import minidvm.loader.PathEntry;

/**
 * Android's standard class loader for a list of files and folders. The system class loader is an
 * instance of this class.
 */
public class PathClassLoader extends BaseDexClassLoader {
    public PathClassLoader(String dexPath, ClassLoader parent) {
        super(dexPath, null, null, parent);
    }

    public PathClassLoader(String dexPath, String librarySearchPath, ClassLoader parent) {
        super(dexPath, null, librarySearchPath, parent);
    }

    /**
     * Creates the system class loader. The VM calls this at start-up, with the class path that the
     * command line named.
     */
    private PathClassLoader(PathEntry[] entries) {
        super(entries);
    }
}
