package dalvik.system;

import java.io.IOException;

/**
 * Dalvik's debugging interface. It lets a program count and limit its allocations, dump its heap
 * and trace its calls.
 *
 * <p>Each {@code KIND_} constant names one counter. The {@code GLOBAL} counters cover all threads,
 * and the {@code THREAD} counters only the calling thread. The {@code EXT} counters cover the
 * memory that is reported through {@link VMRuntime#trackExternalAllocation}.
 */
public final class VMDebug {
    public static final int KIND_GLOBAL_ALLOCATED_OBJECTS = 1 << 0;
    public static final int KIND_GLOBAL_ALLOCATED_BYTES = 1 << 1;
    public static final int KIND_GLOBAL_FREED_OBJECTS = 1 << 2;
    public static final int KIND_GLOBAL_FREED_BYTES = 1 << 3;

    /** Counts only the collections that an allocating thread had to run itself. */
    public static final int KIND_GLOBAL_GC_INVOCATIONS = 1 << 4;
    public static final int KIND_GLOBAL_EXT_ALLOCATED_OBJECTS = 1 << 12;
    public static final int KIND_GLOBAL_EXT_ALLOCATED_BYTES = 1 << 13;
    public static final int KIND_GLOBAL_EXT_FREED_OBJECTS = 1 << 14;
    public static final int KIND_GLOBAL_EXT_FREED_BYTES = 1 << 15;

    public static final int KIND_THREAD_ALLOCATED_OBJECTS = KIND_GLOBAL_ALLOCATED_OBJECTS << 16;
    public static final int KIND_THREAD_ALLOCATED_BYTES = KIND_GLOBAL_ALLOCATED_BYTES << 16;

    /**
     * This counter and {@link #KIND_THREAD_FREED_BYTES} are always 0, because no particular thread
     * frees an object.
     */
    public static final int KIND_THREAD_FREED_OBJECTS = KIND_GLOBAL_FREED_OBJECTS << 16;
    public static final int KIND_THREAD_FREED_BYTES = KIND_GLOBAL_FREED_BYTES << 16;
    public static final int KIND_THREAD_GC_INVOCATIONS = KIND_GLOBAL_GC_INVOCATIONS << 16;
    public static final int KIND_THREAD_EXT_ALLOCATED_OBJECTS = KIND_GLOBAL_EXT_ALLOCATED_OBJECTS
            << 16;
    public static final int KIND_THREAD_EXT_ALLOCATED_BYTES = KIND_GLOBAL_EXT_ALLOCATED_BYTES << 16;
    public static final int KIND_THREAD_EXT_FREED_OBJECTS = KIND_GLOBAL_EXT_FREED_OBJECTS << 16;
    public static final int KIND_THREAD_EXT_FREED_BYTES = KIND_GLOBAL_EXT_FREED_BYTES << 16;

    public static final int KIND_ALL_COUNTS = -1;

    private VMDebug() {}

    /** Starts counting. The counters keep running until {@link #stopAllocCounting} is called. */
    public static native void startAllocCounting();

    public static native void stopAllocCounting();

    /**
     * Returns the value of one counter.
     *
     * @throws IllegalArgumentException unless {@code kind} is one of the {@code KIND_} bits
     */
    public static native int getAllocCount(int kind);

    /** Zeroes the counters whose bits are set in {@code kinds}. */
    public static native void resetAllocCount(int kinds);

    /**
     * Allows the calling thread {@code limit} more allocations, or any number if it is -1. The
     * first allocation beyond the limit throws {@link AllocationLimitError}, and the thread then
     * has no limit any more. Returns how many allocations the previous limit still allowed, or -1
     * if there was none.
     */
    public static native int setAllocationLimit(int limit);

    /**
     * Sets the limit for all threads, and returns the previous limit. With a limit of 0, the next
     * allocation by any thread throws {@link AllocationLimitError}, and the limit is then removed.
     * A limit of -1 means no limit.
     *
     * @throws IllegalArgumentException for any other limit
     */
    public static native int setGlobalAllocationLimit(int limit);

    /**
     * Counts the instances of {@code type} that have not been collected yet. Instances of its
     * subtypes count too if {@code assignable} is true.
     */
    public static native long countInstancesOfClass(Class<?> type, boolean assignable);

    public static native int getLoadedClassCount();

    /** Returns the processor time that the calling thread has used. */
    public static native long threadCpuTimeNanos();

    /**
     * Collects garbage, and then writes the heap to a file in HPROF format. If the name is null,
     * the file is {@code heap-dump-tmSECONDS-pidPID.hprof}.
     */
    public static native void dumpHprofData(String fileName) throws IOException;

    /**
     * Records every call on every thread, until {@link #stopMethodTracing} is called or the trace
     * reaches {@code bufferSize} bytes. A size of 0 means 8 MB. If the lowest bit of {@code flags}
     * is set, this also starts counting allocations.
     */
    public static native void startMethodTracing(String fileName, int bufferSize, int flags);

    public static native void stopMethodTracing();

    public static native boolean isMethodTracingActive();

    /** Returns false, because minidvm does not accept debugger connections. */
    public static boolean isDebuggerConnected() {
        return false;
    }

    /**
     * A placeholder that is never called. A method trace shows each garbage collection as a call of
     * this method.
     */
    private static void startGC() {}
}
