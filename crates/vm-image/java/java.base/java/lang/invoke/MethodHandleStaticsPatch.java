package java.lang.invoke;

import jdk.internal.misc.Unsafe;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/**
 * Fixes the settings of the method handle implementation.
 *
 * <p>The JDK reads them from system properties that tune it for HotSpot. This patch uses constants,
 * which avoids building the system properties. The settings that it leaves out are false or 0.
 */
@Patch("java.lang.invoke.MethodHandleStatics")
final class MethodHandleStaticsPatch {
    @Shadow static Unsafe UNSAFE;
    @Shadow static int DONT_INLINE_THRESHOLD;
    @Shadow static int CUSTOMIZE_THRESHOLD;
    @Shadow static boolean VAR_HANDLE_GUARDS;
    @Shadow static int MAX_ARITY;

    @Replace("<clinit>")
    private static void initialize() {
        UNSAFE = Unsafe.getUnsafe();
        // -1 turns these two features off. Each would generate more classes for a handle that is
        // used often, which gains nothing on this VM.
        DONT_INLINE_THRESHOLD = -1;
        CUSTOMIZE_THRESHOLD = -1;
        VAR_HANDLE_GUARDS = true;
        MAX_ARITY = 255;
    }
}
