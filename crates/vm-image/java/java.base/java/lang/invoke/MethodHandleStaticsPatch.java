package java.lang.invoke;

import jdk.internal.misc.Unsafe;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/** Fixed settings in place of HotSpot's tuning properties. Those not set here are false or 0. */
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
        // Both would spin more classes for a handle that is used often, to no gain here.
        DONT_INLINE_THRESHOLD = -1;
        CUSTOMIZE_THRESHOLD = -1;
        VAR_HANDLE_GUARDS = true;
        MAX_ARITY = 255;
    }
}
