package java.lang.ref;

import jdk.internal.ref.CleanerImpl;
import jdk.internal.ref.CleanerImplPatch;
import minidvm.overlay.Add;
import minidvm.overlay.Patch;
import minidvm.overlay.Shadow;

@Patch("java.lang.ref.Cleaner")
final class CleanerPatch {
    @Shadow final CleanerImpl impl;

    /** A cleaner without a thread. */
    @Add
    CleanerPatch(CleanerImplPatch impl) {
        this.impl = (CleanerImpl) (Object) impl;
    }
}
