package jdk.internal.loader;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Makes the JDK's code use minidvm's system class loader. The JDK would return its own loader for
 * the class path, but in minidvm the program is loaded by a {@code PathClassLoader} that the VM
 * creates at start-up.
 */
@Patch("jdk.internal.loader.ClassLoaders")
final class ClassLoadersPatch {
    @Replace
    public static ClassLoader appClassLoader() {
        return ClassLoader.getSystemClassLoader();
    }
}
