package minidvm.loader;

import java.io.File;
import java.net.URL;
import java.util.HashMap;
import java.util.Map;

/** What the manifests of a dex loader's jars say of their packages. The VM loads classes without defining those. */
public final class JarPackages {
    private JarPackages() {}

    /** The attributes of a class's package, such as {@code Implementation-Version}. */
    public static Map<String, String> attributes(Class<?> member) {
        String[] pairs = attributesOf(member);
        Map<String, String> attributes = new HashMap<>();
        for (int i = 0; i < pairs.length; i += 2) {
            attributes.put(pairs[i], pairs[i + 1]);
        }
        return attributes;
    }

    /** The URL of the jar that a class came from. */
    public static URL jarOf(Class<?> member) {
        return PathEntry.fileUrl(new File(PathEntry.originOf(member)));
    }

    /** The classes that the loader has made from class files, in the order in which it did. */
    public static native Class<?>[] loadedClassFiles(ClassLoader loader);

    /** Names and values in turn. There are none unless the class is a class file of a jar. */
    private static native String[] attributesOf(Class<?> member);
}
