package java.lang.ref;

import jdk.internal.ref.Cleaner;
import minidvm.overlay.Add;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/**
 * The heap worker does the job of the JDK's reference handler thread. The collector clears references only while
 * threads are stopped, so the referent is read and written like any other field.
 */
@Patch("java.lang.ref.Reference")
final class ReferencePatch {
    @Shadow private Object referent;

    @Replace("<clinit>")
    private static void initialize() {}

    @Replace
    private boolean refersTo0(Object object) {
        return hasReferent(object);
    }

    @Add
    final boolean hasReferent(Object object) {
        return referent == object;
    }

    @Replace
    private void clear0() {
        referent = null;
    }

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
