package dalvik.system;

/** Loads from a list of files and folders that are not part of the program. */
public class DexClassLoader extends BaseDexClassLoader {
    /** {@code optimizedDirectory} is ignored, as on Android since version 8. */
    public DexClassLoader(String dexPath, String optimizedDirectory, String librarySearchPath, ClassLoader parent) {
        super(dexPath, null, librarySearchPath, parent);
    }
}
