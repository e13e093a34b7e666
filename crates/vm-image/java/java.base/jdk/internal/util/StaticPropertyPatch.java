package jdk.internal.util;

import java.util.Properties;
import jdk.internal.misc.VM;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Makes {@code StaticProperty} read the properties that the VM started with. That class caches
 * system properties, such as {@code user.dir}, whose later changes the class library must not see.
 *
 * <p>The JDK initialises this class during start-up, before a program can change any system
 * property. minidvm initialises it on first use, when the current properties may already differ.
 */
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
