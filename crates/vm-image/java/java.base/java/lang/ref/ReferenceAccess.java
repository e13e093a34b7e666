package java.lang.ref;

import jdk.internal.access.JavaLangRefAccess;

/**
 * Lets the rest of the class library wait for references and finalizers to be processed. It
 * replaces the JDK's implementation, which waits for the JDK's reference handler and finalizer
 * threads. minidvm has neither.
 */
public final class ReferenceAccess implements JavaLangRefAccess {
    public ReferenceAccess() {}

    /**
     * Enqueues the cleared references, and returns whether there were any. It does the work on the
     * calling thread instead of waiting for the VM's heap worker thread, because the caller may be
     * that thread, or may hold a lock that a finalizer is waiting for.
     */
    @Override public native boolean waitForReferenceProcessing();

    @Override public native void runFinalization();
}
