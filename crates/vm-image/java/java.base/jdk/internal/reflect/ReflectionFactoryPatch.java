package jdk.internal.reflect;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Makes every reflective call go through the VM.
 *
 * <p>After a method has been called a few times by reflection, the JDK generates a class that calls
 * the method directly. That step is known as <em>inflation</em>. Here that class would also have to
 * be converted to dex, which would cost more than it saves.
 */
@Patch("jdk.internal.reflect.ReflectionFactory")
final class ReflectionFactoryPatch {
    @Replace
    static int inflationThreshold() {
        return Integer.MAX_VALUE;
    }

    /**
     * Does nothing. The JDK reads system properties here: the settings for inflation, and
     * {@code jdk.disableSerialConstructorChecks}. minidvm ignores them.
     */
    @Replace
    private static void checkInitted() {}
}
