package java.lang.ref;

import jdk.internal.ref.CleanerImplPatch;

/**
 * The queue of the library's own cleaner. It runs each action at once, on the heap worker, so that opening a file
 * starts no thread.
 */
public final class CommonCleanerQueue extends ReferenceQueue<Object> {
    private CommonCleanerQueue() {}

    public static Cleaner newCleaner() {
        return (Cleaner) (Object) new CleanerPatch(new CleanerImplPatch(new CommonCleanerQueue()));
    }

    @Override
    boolean enqueue(Reference<?> reference) {
        ((Cleaner.Cleanable) reference).clean();
        return true;
    }
}
