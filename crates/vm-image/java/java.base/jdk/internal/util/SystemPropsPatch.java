package jdk.internal.util;

import java.util.HashMap;
import java.util.Map;
import minidvm.overlay.Add;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

@Patch("jdk.internal.util.SystemProps")
final class SystemPropsPatch {
    /** Keys and values in turn; a later pair overrides an earlier one. */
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
