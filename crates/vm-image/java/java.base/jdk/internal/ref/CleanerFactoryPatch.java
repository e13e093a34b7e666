package jdk.internal.ref;

import java.lang.ref.Cleaner;
import java.lang.ref.CommonCleanerQueue;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/**
 * Gives the class library a shared cleaner that has no thread. The JDK starts a thread for this
 * cleaner, which would slow down every program that opens a file. See {@link CommonCleanerQueue}.
 */
@Patch("jdk.internal.ref.CleanerFactory")
final class CleanerFactoryPatch {
    @Shadow private static Cleaner commonCleaner;

    @Replace("<clinit>")
    private static void initialize() {
        commonCleaner = CommonCleanerQueue.newCleaner();
    }
}
