package dalvik.system;

/** Android's class loader for dex files and archives that are not installed as part of the app. */
public class DexClassLoader extends BaseDexClassLoader {
    /** Creates a loader. {@code optimizedDirectory} is ignored, as on Android since version 8. */
    public DexClassLoader(
            String dexPath, String optimizedDirectory, String librarySearchPath,
            ClassLoader parent) {
        super(dexPath, null, librarySearchPath, parent);
    }
}
