package java.lang;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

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

    /** As on Android, the VM's elements name no loader and no module, so there is nothing to choose about them. */
    @Replace
    private void computeFormat() {}

    /** As on Android, a line is shown even when its file is unknown. */
    @Replace
    @Override
    public String toString() {
        String module = moduleName == null ? "" : moduleName;
        if (!module.isEmpty() && moduleVersion != null && !moduleVersion.isEmpty()) {
            module += "@" + moduleVersion;
        }
        String origin = classLoaderName == null || classLoaderName.isEmpty() ? module : classLoaderName + "/" + module;
        String place = (fileName == null ? "Unknown Source" : fileName) + (lineNumber < 0 ? "" : ":" + lineNumber);
        String method = (origin.isEmpty() ? "" : origin + "/") + declaringClass + "." + methodName;
        return method + "(" + (isNativeMethod() ? "Native Method" : place) + ")";
    }
}
