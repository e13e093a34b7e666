package jdk.internal.reflect;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/** Reflective calls always go through the VM: spinning and converting an accessor class would never pay. */
@Patch("jdk.internal.reflect.ReflectionFactory")
final class ReflectionFactoryPatch {
    @Replace
    static int inflationThreshold() {
        return Integer.MAX_VALUE;
    }

    /** The JDK reads its inflation settings here. */
    @Replace
    private static void checkInitted() {}
}
