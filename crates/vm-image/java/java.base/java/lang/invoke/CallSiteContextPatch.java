package java.lang.invoke;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

@Patch("java.lang.invoke.MethodHandleNatives$CallSiteContext")
final class CallSiteContextPatch {
    /** No compiled code depends on a call site's target, so there is nothing for a cleaner to release. */
    @Replace
    static MethodHandleNatives.CallSiteContext make(CallSite site) {
        return null;
    }
}
