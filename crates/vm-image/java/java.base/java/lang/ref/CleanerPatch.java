package java.lang.ref;

import jdk.internal.ref.CleanerImpl;
import jdk.internal.ref.CleanerImplPatch;
import minidvm.overlay.Add;
import minidvm.overlay.Patch;
import minidvm.overlay.Shadow;

/**
 * Adds a way to create a {@code Cleaner} without a thread. The JDK starts a thread for every
 * cleaner. {@link CommonCleanerQueue} uses the added constructor to avoid that.
 */
@Patch("java.lang.ref.Cleaner")
final class CleanerPatch {
    @Shadow final CleanerImpl impl;

    /** Creates a cleaner around {@code impl}, without starting its thread. */
    @Add
    CleanerPatch(CleanerImplPatch impl) {
        this.impl = (CleanerImpl) (Object) impl;
    }
}
