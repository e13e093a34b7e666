package java.lang.invoke;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Stops the JDK from creating a context object for each {@link CallSite}.
 *
 * <p>HotSpot, the JDK's own VM, uses that object to list the compiled code that assumes the call
 * site's current target, and a cleaner releases the list. minidvm's compiled code makes no such
 * assumption, so there is nothing to track or release.
 */
@Patch("java.lang.invoke.MethodHandleNatives$CallSiteContext")
final class CallSiteContextPatch {
    @Replace
    static MethodHandleNatives.CallSiteContext make(CallSite site) {
        return null;
    }
}
