package dalvik.system;

import java.lang.reflect.Array;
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

    /** The same, but gives up after the timeout, if that is above 0. */
    public static native void runFinalization(long timeoutNanos);

    /** How long a finalizer may run before the watchdog aborts the VM; 0 if there is no limit. */
    public native long getFinalizerTimeoutMs();

    /** Starts a concurrent collection, and does not wait for it. */
    public native void requestConcurrentGC();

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

    /**
     * Tells the collector of native memory that a finalizer or cleaner will release. It is never refused. Much growth
     * starts a collection, and far more makes the caller wait for one and, briefly, for the finalizers.
     *
     * @throws IllegalArgumentException if {@code size} is negative
     */
    public native void registerNativeAllocation(long size);

    public void registerNativeAllocation(int size) {
        registerNativeAllocation((long) size);
    }

    /** @throws IllegalArgumentException if {@code size} is negative */
    public native void registerNativeFree(long size);

    public void registerNativeFree(int size) {
        registerNativeFree((long) size);
    }

    /** Any array will do, for only a fork server moves objects, and only before it forks. */
    public Object newNonMovableArray(Class<?> componentType, int length) {
        return Array.newInstance(componentType, length);
    }

    /** An array of at least this length; here, of exactly this length. */
    public Object newUnpaddedArray(Class<?> componentType, int length) {
        return Array.newInstance(componentType, length);
    }

    /**
     * The address of the first element, or 0 for null.
     *
     * @throws IllegalArgumentException unless it is an array of primitives
     */
    public native long addressOf(Object array);

    /** Changes nothing, as the heap has no limit below its maximum. */
    public void clearGrowthLimit() {}

    /** Changes nothing, for the same reason. */
    public void clampGrowthLimit() {}

    public boolean is64Bit() {
        return true;
    }

    /** Undoes {@link #disableJitCompilation}. It does nothing in a VM that was started without the compiler. */
    public native void startJitCompilation();

    /** Compiles no more methods. Those that are compiled stay so. */
    public native void disableJitCompilation();

    public String vmVersion() {
        return VM.getSavedProperty("java.vm.version");
    }
}
