package jdk.internal.perf;

import minidvm.overlay.Add;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/**
 * Keeps each performance counter in a plain field. The JDK keeps them in shared memory for tools
 * such as {@code jstat}, which cannot attach to minidvm.
 */
@Patch("jdk.internal.perf.PerfCounter")
final class PerfCounterPatch {
    @Shadow private String name;
    @Add private long value;

    /**
     * Replaces the JDK's static initialiser, which only obtains access to that shared memory.
     */
    @Replace("<clinit>")
    private static void initialize() {}

    @Replace
    private PerfCounterPatch(String name, int variability) {
        this.name = name;
    }

    @Replace
    public synchronized long get() {
        return value;
    }

    @Replace
    public synchronized void set(long newValue) {
        value = newValue;
    }

    @Replace
    public synchronized void add(long amount) {
        value += amount;
    }
}
