package java.lang.invoke;

import jdk.internal.misc.Unsafe;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/**
 * Gives constant values to the settings of the JDK's method handles.
 *
 * <p>The JDK reads these settings from system properties, which exist to tune method handles for
 * HotSpot, the JDK's own VM. Using constants avoids building the system properties. Any setting
 * that this patch does not assign is false or 0.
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
        // -1 turns off two optimisations for HotSpot. The first keeps a branch of guardWithTest
        // from being inlined until it has run often. The second specialises the code of a handle
        // that is called often. Both generate more classes, and gain nothing on this VM.
        DONT_INLINE_THRESHOLD = -1;
        CUSTOMIZE_THRESHOLD = -1;
        // These two are the JDK's defaults.
        VAR_HANDLE_GUARDS = true;
        MAX_ARITY = 255;
    }
}
