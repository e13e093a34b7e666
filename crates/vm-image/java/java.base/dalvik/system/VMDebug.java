package dalvik.system;

import java.io.IOException;

/** Lets a program count and limit its allocations, dump its heap and trace its calls. */
public final class VMDebug {
    public static final int KIND_GLOBAL_ALLOCATED_OBJECTS = 1 << 0;
    public static final int KIND_GLOBAL_ALLOCATED_BYTES = 1 << 1;
    public static final int KIND_GLOBAL_FREED_OBJECTS = 1 << 2;
    public static final int KIND_GLOBAL_FREED_BYTES = 1 << 3;
    /** Only the collections that an allocation ran itself. */
    public static final int KIND_GLOBAL_GC_INVOCATIONS = 1 << 4;
    public static final int KIND_GLOBAL_EXT_ALLOCATED_OBJECTS = 1 << 12;
    public static final int KIND_GLOBAL_EXT_ALLOCATED_BYTES = 1 << 13;
    public static final int KIND_GLOBAL_EXT_FREED_OBJECTS = 1 << 14;
    public static final int KIND_GLOBAL_EXT_FREED_BYTES = 1 << 15;

    public static final int KIND_THREAD_ALLOCATED_OBJECTS = KIND_GLOBAL_ALLOCATED_OBJECTS << 16;
    public static final int KIND_THREAD_ALLOCATED_BYTES = KIND_GLOBAL_ALLOCATED_BYTES << 16;
    /** Always 0, as is the next: an object is not freed by any one thread. */
    public static final int KIND_THREAD_FREED_OBJECTS = KIND_GLOBAL_FREED_OBJECTS << 16;
    public static final int KIND_THREAD_FREED_BYTES = KIND_GLOBAL_FREED_BYTES << 16;
    public static final int KIND_THREAD_GC_INVOCATIONS = KIND_GLOBAL_GC_INVOCATIONS << 16;
    public static final int KIND_THREAD_EXT_ALLOCATED_OBJECTS = KIND_GLOBAL_EXT_ALLOCATED_OBJECTS << 16;
    public static final int KIND_THREAD_EXT_ALLOCATED_BYTES = KIND_GLOBAL_EXT_ALLOCATED_BYTES << 16;
    public static final int KIND_THREAD_EXT_FREED_OBJECTS = KIND_GLOBAL_EXT_FREED_OBJECTS << 16;
    public static final int KIND_THREAD_EXT_FREED_BYTES = KIND_GLOBAL_EXT_FREED_BYTES << 16;

    public static final int KIND_ALL_COUNTS = -1;

    private VMDebug() {}

    /** The counters move only between this and {@link #stopAllocCounting}. */
    public static native void startAllocCounting();

    public static native void stopAllocCounting();

    /** @throws IllegalArgumentException unless {@code kind} is one of the {@code KIND_} bits */
    public static native int getAllocCount(int kind);

    /** Zeroes the counters whose bits are set in {@code kinds}. */
    public static native void resetAllocCount(int kinds);

    /**
     * Allows the calling thread {@code limit} more allocations, or any number if it is -1. The next one lifts the limit
     * and throws {@link AllocationLimitError}. Returns what was left of the previous limit, or -1.
     */
    public static native int setAllocationLimit(int limit);

    /**
     * With 0, the next allocation of any thread lifts the limit and throws {@link AllocationLimitError}; -1 lifts it
     * now. Returns the previous limit.
     *
     * @throws IllegalArgumentException for any other limit
     */
    public static native int setGlobalAllocationLimit(int limit);

    /** Counts the objects that no collection has freed yet: of exactly {@code type}, or else of its subtypes too. */
    public static native long countInstancesOfClass(Class<?> type, boolean assignable);

    public static native int getLoadedClassCount();

    /** The processor time that the calling thread has used. */
    public static native long threadCpuTimeNanos();

    /** Collects, and writes the heap in HPROF format. A null name means {@code heap-dump-tmSECONDS-pidPID.hprof}. */
    public static native void dumpHprofData(String fileName) throws IOException;

    /** Records every call on every thread, until {@link #stopMethodTracing} or until {@code bufferSize} bytes. */
    public static native void startMethodTracing(String fileName, int bufferSize, int flags);

    public static native void stopMethodTracing();

    public static native boolean isMethodTracingActive();

    /** There is no debugger connection. */
    public static boolean isDebuggerConnected() {
        return false;
    }

    /** Never called: a method trace shows each collection as a call of it. */
    private static void startGC() {}
}
