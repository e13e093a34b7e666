package minidvm.loader;

import java.io.File;
import java.net.URL;
import java.util.HashMap;
import java.util.Map;

/**
 * Reads what the manifests of the jars on a {@code BaseDexClassLoader}'s path say about their
 * packages. The VM loads classes without defining their packages, so {@code ClassLoaderPatch} uses
 * this class to define them later.
 */
public final class JarPackages {
    private JarPackages() {}

    /**
     * Returns the manifest's attributes for a class's package, such as
     * {@code Implementation-Version}.
     */
    public static Map<String, String> attributes(Class<?> member) {
        String[] pairs = attributesOf(member);
        Map<String, String> attributes = new HashMap<>();
        for (int i = 0; i < pairs.length; i += 2) {
            attributes.put(pairs[i], pairs[i + 1]);
        }
        return attributes;
    }

    /** Returns the URL of the jar that a class came from. */
    public static URL jarOf(Class<?> member) {
        return PathEntry.fileUrl(new File(PathEntry.originOf(member)));
    }

    /** Returns the classes that the loader has loaded from class files, in the order of loading. */
    public static native Class<?>[] loadedClassFiles(ClassLoader loader);

    /**
     * Returns the attributes of a class's package as alternating names and values. The array is
     * empty unless the class came from a class file in a jar.
     */
    private static native String[] attributesOf(Class<?> member);
}
