package jdk.internal.loader;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Makes the JDK's code use minidvm's system class loader. The JDK would return its own loader for
 * the class path, but here a dex loader that the VM created at start-up loads the program.
 */
@Patch("jdk.internal.loader.ClassLoaders")
final class ClassLoadersPatch {
    @Replace
    public static ClassLoader appClassLoader() {
        return ClassLoader.getSystemClassLoader();
    }
}
