package dalvik.system;

import java.lang.reflect.Array;
import jdk.internal.misc.VM;

/**
 * Dalvik's interface for controlling the heap and the JIT compiler of the running VM.
 *
 * <p>The heap's <em>footprint</em> is the size to which it may grow before the next collection.
 */
public final class VMRuntime {
    private static final VMRuntime INSTANCE = new VMRuntime();

    private VMRuntime() {}

    public static VMRuntime getRuntime() {
        return INSTANCE;
    }

    /** Returns the share of the footprint that should be in use after a collection. */
    public native float getTargetHeapUtilization();

    /**
     * Sets the target utilisation, and returns the old value. The new target takes effect at the
     * next collection.
     *
     * @throws IllegalArgumentException unless {@code 0 < target < 1}
     */
    public native float setTargetHeapUtilization(float target);

    /** Returns the size, in bytes, below which the footprint never shrinks. */
    public native long getMinimumHeapSize();

    /**
     * Sets the minimum footprint, and returns the old value. A size of 0 or less removes the
     * minimum.
     */
    public native long setMinimumHeapSize(long size);

    /**
     * Collects garbage, and clears every soft reference to an object that is not strongly
     * reachable.
     */
    public native void gcSoftReferences();

    /** Waits until every finalizer that has been queued so far has run. */
    public native void runFinalizationSync();

    /**
     * Waits until every finalizer that has been queued so far has run, or until the timeout has
     * passed. A timeout of 0 or less means no limit.
     */
    public static native void runFinalization(long timeoutNanos);

    /**
     * Returns how long a finalizer may run before the VM considers it stuck and aborts, or 0 if
     * there is no limit.
     */
    public native long getFinalizerTimeoutMs();

    /** Starts a concurrent collection, and does not wait for it. */
    public native void requestConcurrentGC();

    /**
     * Records that the program has allocated {@code size} bytes outside the heap. Those bytes count
     * against the heap's maximum size, so this collects garbage if it has to make room. Returns
     * false if the memory does not fit.
     *
     * @throws IllegalArgumentException if {@code size} is negative
     */
    public native boolean trackExternalAllocation(long size);

    /**
     * Subtracts {@code size} from the memory that {@link #trackExternalAllocation} has counted. The
     * total never goes below 0.
     *
     * @throws IllegalArgumentException if {@code size} is negative
     */
    public native void trackExternalFree(long size);

    public native long getExternalBytesAllocated();

    /**
     * Tells the collector about native memory that a finalizer or a cleaner will release. Unlike
     * {@link #trackExternalAllocation}, this never fails for lack of room. When the total of such
     * memory passes a threshold, a collection starts. When it passes a much higher one, the caller
     * also waits for that collection, and briefly for the finalizers.
     *
     * @throws IllegalArgumentException if {@code size} is negative
     */
    public native void registerNativeAllocation(long size);

    public void registerNativeAllocation(int size) {
        registerNativeAllocation((long) size);
    }

    /**
     * Tells the collector that registered native memory has been released.
     *
     * @throws IllegalArgumentException if {@code size} is negative
     */
    public native void registerNativeFree(long size);

    public void registerNativeFree(int size) {
        registerNativeFree((long) size);
    }

    /**
     * Returns an array that will not move. An ordinary array is enough, because the collector never
     * moves objects while a program runs. Only a fork server ({@code minidvm zygote}) moves them,
     * before it forks any program.
     */
    public Object newNonMovableArray(Class<?> componentType, int length) {
        return Array.newInstance(componentType, length);
    }

    /** Returns an array of exactly this length. Android may return a longer one. */
    public Object newUnpaddedArray(Class<?> componentType, int length) {
        return Array.newInstance(componentType, length);
    }

    /**
     * Returns the address of the array's first element, or 0 if the array is null.
     *
     * @throws IllegalArgumentException unless it is an array of primitives
     */
    public native long addressOf(Object array);

    /**
     * Does nothing. Android can cap an app's heap below its maximum size with a <em>growth
     * limit</em>, but minidvm has no such limit.
     */
    public void clearGrowthLimit() {}

    /**
     * Does nothing. Android can cap an app's heap below its maximum size with a <em>growth
     * limit</em>, but minidvm has no such limit.
     */
    public void clampGrowthLimit() {}

    public boolean is64Bit() {
        return true;
    }

    /**
     * Undoes {@link #disableJitCompilation}. It does nothing in a VM that was started without the
     * JIT compiler.
     */
    public native void startJitCompilation();

    /** Stops compiling methods. The methods that are already compiled keep their code. */
    public native void disableJitCompilation();

    public String vmVersion() {
        return VM.getSavedProperty("java.vm.version");
    }
}
