package java.lang.invoke;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Stops the JDK from creating a context object for each {@link CallSite}.
 *
 * <p>HotSpot, the JDK's own VM, compiles code on the assumption that a call site's target will not
 * change. The context object holds a list of that code, and a cleaner frees the list when the call
 * site is collected. minidvm's compiled code makes no such assumption, so there is nothing to track
 * or release.
 */
@Patch("java.lang.invoke.MethodHandleNatives$CallSiteContext")
final class CallSiteContextPatch {
    @Replace
    static MethodHandleNatives.CallSiteContext make(CallSite site) {
        return null;
    }
}
