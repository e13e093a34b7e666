package jdk.internal.ref;

import java.lang.ref.ReferenceQueue;
import minidvm.overlay.Add;
import minidvm.overlay.Patch;
import minidvm.overlay.Shadow;

/**
 * Adds a constructor that takes the cleaner's reference queue. The JDK always creates an ordinary
 * queue, but {@code CommonCleanerQueue} needs a cleaner whose queue is a
 * {@code CommonCleanerQueue}.
 */
@Patch("jdk.internal.ref.CleanerImpl")
public final class CleanerImplPatch {
    @Shadow ReferenceQueue<Object> queue;

    @Shadow
    public CleanerImplPatch() {}

    @Add
    public CleanerImplPatch(ReferenceQueue<Object> queue) {
        this();
        this.queue = queue;
    }
}
