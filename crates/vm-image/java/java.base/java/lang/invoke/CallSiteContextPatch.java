package java.lang.invoke;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Gives call sites no context object.
 *
 * <p>The JDK creates one for each call site, with a cleaner, so that HotSpot can track the compiled
 * code that depends on the site's target. No compiled code in minidvm depends on a target, so there
 * is nothing to track or release.
 */
@Patch("java.lang.invoke.MethodHandleNatives$CallSiteContext")
final class CallSiteContextPatch {
    @Replace
    static MethodHandleNatives.CallSiteContext make(CallSite site) {
        return null;
    }
}
