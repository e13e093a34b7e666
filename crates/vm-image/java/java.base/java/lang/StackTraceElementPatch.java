package java.lang;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/**
 * Formats the frames of a stack trace as Android does, so that a program's output matches that on a
 * device.
 */
@Patch("java.lang.StackTraceElement")
final class StackTraceElementPatch {
    @Shadow private String classLoaderName;
    @Shadow private String moduleName;
    @Shadow private String moduleVersion;
    @Shadow private String declaringClass;
    @Shadow private String methodName;
    @Shadow private String fileName;
    @Shadow private int lineNumber;

    @Shadow public native boolean isNativeMethod();

    /**
     * Does nothing. The JDK decides here whether to hide the names of a frame's loader and module.
     * As on Android, the frames that minidvm creates carry neither name, so there is nothing to
     * hide.
     */
    @Replace
    private void computeFormat() {}

    /**
     * Formats the frame like the JDK, except that the line number is shown even if the file is
     * unknown.
     */
    @Replace
    @Override
    public String toString() {
        String module = moduleName == null ? "" : moduleName;
        if (!module.isEmpty() && moduleVersion != null && !moduleVersion.isEmpty()) {
            module += "@" + moduleVersion;
        }
        String origin = classLoaderName == null || classLoaderName.isEmpty()
                ? module
                : classLoaderName + "/" + module;
        String place = (fileName == null ? "Unknown Source" : fileName)
                + (lineNumber < 0 ? "" : ":" + lineNumber);
        String method = (origin.isEmpty() ? "" : origin + "/") + declaringClass + "." + methodName;
        return method + "(" + (isNativeMethod() ? "Native Method" : place) + ")";
    }
}
