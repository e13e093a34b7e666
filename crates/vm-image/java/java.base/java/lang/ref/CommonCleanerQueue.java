package java.lang.ref;

import jdk.internal.ref.CleanerImplPatch;

/**
 * The reference queue of the <em>common cleaner</em>: the one {@link Cleaner} that the class
 * library uses to release its own resources, such as the descriptors of unreachable files.
 *
 * <p>Instead of holding references for a cleaner thread to take, it runs each cleaning action as
 * soon as the reference is enqueued. That normally happens on the heap worker, the VM's thread that
 * processes references and finalizers. Opening a file therefore starts no extra thread.
 */
public final class CommonCleanerQueue extends ReferenceQueue<Object> {
    private CommonCleanerQueue() {}

    /** Returns a cleaner that uses a queue of this kind and has no thread. */
    public static Cleaner newCleaner() {
        return (Cleaner) (Object) new CleanerPatch(new CleanerImplPatch(new CommonCleanerQueue()));
    }

    @Override
    boolean enqueue(Reference<?> reference) {
        ((Cleaner.Cleanable) reference).clean();
        return true;
    }
}
