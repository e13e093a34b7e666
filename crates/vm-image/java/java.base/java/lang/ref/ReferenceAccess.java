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
     * calling thread instead of waiting for the heap worker, which is the VM's thread that enqueues
     * references and runs finalizers. Waiting could deadlock: the caller may be the heap worker
     * itself, or may hold a lock that a running finalizer needs.
     */
    @Override public native boolean waitForReferenceProcessing();

    @Override public native void runFinalization();
}
