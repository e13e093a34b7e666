package java.lang.ref;

import jdk.internal.ref.Cleaner;
import minidvm.overlay.Add;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/** The heap worker does the job of the JDK's reference handler thread. */
@Patch("java.lang.ref.Reference")
final class ReferencePatch {
    @Replace("<clinit>")
    private static void initialize() {}

    /** The heap worker calls this for each reference that the collector has cleared. */
    @Add
    private void enqueueCleared() {
        Reference<?> self = (Reference<?>) (Object) this;
        if (self instanceof Cleaner cleaner) {
            cleaner.clean();
        } else {
            enqueue(self);
        }
    }

    @Add
    private static <T> void enqueue(Reference<T> reference) {
        reference.queue.enqueue(reference);
    }
}
