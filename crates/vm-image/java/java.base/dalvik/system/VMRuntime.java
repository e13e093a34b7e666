package dalvik.system;

import jdk.internal.misc.VM;

/** Controls the heap and the compiler of the running VM. */
public final class VMRuntime {
    private static final VMRuntime INSTANCE = new VMRuntime();

    private VMRuntime() {}

    public static VMRuntime getRuntime() {
        return INSTANCE;
    }

    /** The share of the footprint that a collection aims to leave in use. */
    public native float getTargetHeapUtilization();

    /**
     * Takes effect at the next collection, and returns the old value.
     *
     * @throws IllegalArgumentException unless {@code 0 < target < 1}
     */
    public native float setTargetHeapUtilization(float target);

    /** The least footprint, in bytes. */
    public native long getMinimumHeapSize();

    /** Returns the old value. A size of 0 or less removes the minimum. */
    public native long setMinimumHeapSize(long size);

    /** Collects, and clears every soft reference whose referent nothing else keeps. */
    public native void gcSoftReferences();

    /** Returns once the finalizers that collections have asked for so far have run. */
    public native void runFinalizationSync();

    /**
     * Counts memory outside the heap against the heap's maximum, and collects if that makes room. Returns false if it
     * does not fit.
     *
     * @throws IllegalArgumentException if {@code size} is negative
     */
    public native boolean trackExternalAllocation(long size);

    /**
     * Takes back what {@link #trackExternalAllocation} counted. The total never goes below 0.
     *
     * @throws IllegalArgumentException if {@code size} is negative
     */
    public native void trackExternalFree(long size);

    public native long getExternalBytesAllocated();

    /** Undoes {@link #disableJitCompilation}. It does nothing in a VM that was started without the compiler. */
    public native void startJitCompilation();

    /** Compiles no more methods. Those that are compiled stay so. */
    public native void disableJitCompilation();

    public String vmVersion() {
        return VM.getSavedProperty("java.vm.version");
    }
}
