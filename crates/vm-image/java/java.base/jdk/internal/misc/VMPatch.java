package jdk.internal.misc;

import java.util.Collections;
import java.util.Map;
import jdk.internal.util.SystemProps;
import minidvm.overlay.Add;
import minidvm.overlay.Lazy;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/** The properties that the VM started with stay on the Rust side until somebody wants all of them. */
@Patch("jdk.internal.misc.VM")
final class VMPatch {
    /** Java 17's. */
    @Add private static final int CLASS_FILE_VERSION = 61;

    @Shadow private static Map<String, String> savedProps;

    /** A {@code -D} option, or else a property that is the same on every machine. That covers the JDK's callers. */
    @Replace
    public static native String getSavedProperty(String key);

    @Replace
    public static Map<String, String> getSavedProperties() {
        Map<String, String> saved = savedProps;
        if (saved == null) {
            // Racing threads make equal maps, and the view's final field publishes each safely.
            savedProps = saved = Collections.unmodifiableMap(SystemProps.initProperties());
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

    /** The platform loader defines no class here, so there is no need to make it. */
    @Replace
    public static boolean isSystemDomainLoader(ClassLoader loader) {
        return loader == null;
    }
}
