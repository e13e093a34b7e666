package java.lang.ref;

import jdk.internal.access.JavaLangRefAccess;

/** How the rest of the library waits for the heap worker. */
public final class ReferenceAccess implements JavaLangRefAccess {
    public ReferenceAccess() {}

    /** Returns once the references cleared so far are enqueued, and so never reports work still under way. */
    @Override
    public native boolean waitForReferenceProcessing();

    @Override
    public native void runFinalization();
}
