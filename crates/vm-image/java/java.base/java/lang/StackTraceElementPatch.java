package java.lang;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

@Patch("java.lang.StackTraceElement")
final class StackTraceElementPatch {
    /** As on Android, an element names no loader and no module, so there is nothing to choose about showing them. */
    @Replace
    private void computeFormat() {}
}
