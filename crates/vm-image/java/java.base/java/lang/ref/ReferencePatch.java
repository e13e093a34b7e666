package java.lang.ref;

import jdk.internal.ref.Cleaner;
import minidvm.overlay.Add;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/**
 * Adapts references to minidvm's garbage collector.
 *
 * <p>The JDK starts a reference handler thread to enqueue the references that the collector has
 * cleared. In minidvm, one of the VM's own threads, called the <em>heap worker</em>, enqueues them.
 *
 * <p>The JDK also tests and clears the referent through native methods. minidvm's collector clears
 * references only while all threads are stopped, so the referent can be read and written like any
 * other field.
 */
@Patch("java.lang.ref.Reference")
final class ReferencePatch {
    @Shadow private Object referent;

    /** Replaces the JDK's static initialiser, which starts the reference handler thread. */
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

    /**
     * Enqueues this reference. If it is one of the JDK's internal {@link Cleaner} references, its
     * cleaning action is run instead. The VM calls this for each reference that the collector has
     * cleared.
     */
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
