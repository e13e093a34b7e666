package jdk.internal.loader;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

@Patch("jdk.internal.loader.ClassLoaders")
final class ClassLoadersPatch {
    /** The program's loader is a dex loader, which boot has made. */
    @Replace
    public static ClassLoader appClassLoader() {
        return ClassLoader.getSystemClassLoader();
    }
}
