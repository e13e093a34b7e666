package jdk.internal.loader;

import java.io.InputStream;
import java.net.URL;
import java.util.Collections;
import java.util.Enumeration;
import java.util.concurrent.ConcurrentHashMap;
import jdk.internal.access.JavaLangAccess;
import jdk.internal.access.SharedSecrets;
import minidvm.loader.BootResources;
import minidvm.overlay.Lazy;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/**
 * Connects the boot class loader to the image, which is the class library embedded in minidvm.
 *
 * <p>The JDK finds the boot loader's resources and packages through its named modules, and loads
 * its native code from shared libraries. Here all its classes are in one unnamed module, and its
 * resources come from the image.
 */
@Patch("jdk.internal.loader.BootLoader")
final class BootLoaderPatch {
    @Shadow private static JavaLangAccess JLA;
    @Shadow private static Module UNNAMED_MODULE;
    @Shadow private static ConcurrentHashMap<?, ?> CLASS_LOADER_VALUE_MAP;
    @Shadow private static NativeLibraries NATIVE_LIBS;

    @Shadow private static native String getSystemPackageLocation(String name);

    @Replace("<clinit>")
    private static void initialize() {
        JLA = SharedSecrets.getJavaLangAccess();
        UNNAMED_MODULE = JLA.defineUnnamedModule(null);
        CLASS_LOADER_VALUE_MAP = new ConcurrentHashMap<>();
    }

    @Lazy("NATIVE_LIBS")
    private static synchronized NativeLibraries nativeLibraries() {
        if (NATIVE_LIBS == null) {
            NATIVE_LIBS = NativeLibraries.jniNativeLibraries(null);
        }
        return NATIVE_LIBS;
    }

    /** Does nothing, because the class library's native methods are built into the VM. */
    @Replace
    public static void loadLibrary(String name) {}

    /**
     * Returns true, because {@code ServiceLoader.loadInstalled} reads the image's
     * {@code META-INF/services} files only if the boot loader claims to have a class path.
     */
    @Replace
    public static boolean hasClassPath() {
        return true;
    }

    @Replace
    public static URL findResource(String name) {
        return BootResources.find(name);
    }

    @Replace
    public static URL findResource(String moduleName, String name) {
        return BootResources.find(name);
    }

    @Replace
    public static InputStream findResourceAsStream(String moduleName, String name) {
        return BootResources.open(name);
    }

    @Replace
    public static Enumeration<URL> findResources(String name) {
        URL url = BootResources.find(name);
        return url == null ? Collections.emptyEnumeration()
                           : Collections.enumeration(Collections.singleton(url));
    }

    /**
     * Returns a package of the class library, and defines it on first request. The JDK keeps the
     * boot loader's packages in a stand-in loader object, because the boot loader itself is null.
     */
    @Replace
    public static Package getDefinedPackage(String name) {
        ClassLoader owner = ClassLoaders.bootLoader();
        Package defined = owner.getDefinedPackage(name);
        if (defined == null && getSystemPackageLocation(name.replace('.', '/')) != null) {
            return JLA.definePackage(owner, name, UNNAMED_MODULE);
        }
        return defined;
    }
}
