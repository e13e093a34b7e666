package java.lang.ref;

import jdk.internal.access.JavaLangRefAccess;

/** How the rest of the library waits for the heap worker. */
public final class ReferenceAccess implements JavaLangRefAccess {
    public ReferenceAccess() {}

    /**
     * Enqueues the waiting references on this thread, which may be the heap worker or hold a lock that a finalizer
     * wants. Returns whether there were any.
     */
    @Override
    public native boolean waitForReferenceProcessing();

    @Override
    public native void runFinalization();
}
