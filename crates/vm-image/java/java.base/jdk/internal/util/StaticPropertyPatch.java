package jdk.internal.util;

import java.util.Properties;
import jdk.internal.misc.VM;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/** Boot does not initialise this class, so it reads the saved properties, which the program cannot have changed. */
@Patch("jdk.internal.util.StaticProperty")
final class StaticPropertyPatch {
    @Replace
    private static String getProperty(Properties current, String key) {
        return VM.getSavedProperties().get(key);
    }

    @Replace
    private static String getProperty(Properties current, String key, String fallback) {
        return VM.getSavedProperties().getOrDefault(key, fallback);
    }
}
