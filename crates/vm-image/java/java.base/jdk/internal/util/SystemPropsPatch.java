package jdk.internal.util;

import java.util.HashMap;
import java.util.Map;
import minidvm.overlay.Add;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Takes the initial system properties from the VM as one finished list. The JDK assembles them from
 * the raw values of its own native library, which minidvm does not have.
 */
@Patch("jdk.internal.util.SystemProps")
final class SystemPropsPatch {
    /**
     * Returns alternating keys and values. A later pair overrides an earlier one with the same key.
     */
    @Add private static native String[] initialProperties();

    @Replace
    public static Map<String, String> initProperties() {
        String[] pairs = initialProperties();
        Map<String, String> properties = new HashMap<>(pairs.length);
        for (int i = 0; i < pairs.length; i += 2) {
            properties.put(pairs[i], pairs[i + 1]);
        }
        return properties;
    }
}
