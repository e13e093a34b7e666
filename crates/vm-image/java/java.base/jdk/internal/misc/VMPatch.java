package jdk.internal.misc;

import java.util.Collections;
import java.util.Map;
import jdk.internal.util.SystemProps;
import minidvm.overlay.Add;
import minidvm.overlay.Lazy;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/**
 * Reads the initial system properties from the VM when they are needed.
 *
 * <p>During start-up the JDK saves a map of all the properties, and derives several settings from
 * it. minidvm skips that to start faster. The properties stay in the VM until some code asks for
 * the whole map, and each setting is computed on request.
 */
@Patch("jdk.internal.misc.VM")
final class VMPatch {
    /** The major version of Java 17's class files. */
    @Add private static final int CLASS_FILE_VERSION = 61;

    @Shadow private static Map<String, String> savedProps;

    /**
     * Returns a property that was set with {@code -D}, or one whose value is the same on every
     * machine, such as {@code line.separator}. It does not know the properties that describe the
     * host, but the JDK's code never asks this method for those.
     */
    @Replace public static native String getSavedProperty(String key);

    @Replace
    public static Map<String, String> getSavedProperties() {
        Map<String, String> saved = savedProps;
        if (saved == null) {
            // Threads that race here build equal maps. Each map is published safely, because the
            // unmodifiable view holds it in a final field.
            saved = Collections.unmodifiableMap(SystemProps.initProperties());
            savedProps = saved;
        }
        return saved;
    }

    @Replace
    public static long maxDirectMemory() {
        String option = getSavedProperty("sun.nio.MaxDirectMemorySize");
        long limit = option == null || option.isEmpty() ? -1 : Long.parseLong(option);
        return limit < 0 ? Runtime.getRuntime().maxMemory() : limit;
    }

    @Lazy("classFileMajorVersion")
    private static int classFileMajorVersion() {
        return CLASS_FILE_VERSION;
    }

    /**
     * Returns whether this is the boot loader. The JDK also returns true for the platform loader.
     * In minidvm the platform loader defines no classes, so this method avoids creating that loader
     * just to compare with it.
     */
    @Replace
    public static boolean isSystemDomainLoader(ClassLoader loader) {
        return loader == null;
    }
}
