package java.lang.ref;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Implements {@code refersTo} in Java. The JDK uses a native method, because HotSpot's collectors
 * treat an ordinary read of the referent as a reason to keep it alive. minidvm's collector lets the
 * field be read like any other, as {@link ReferencePatch} explains.
 */
@Patch("java.lang.ref.PhantomReference")
final class PhantomReferencePatch {
    @Replace
    private boolean refersTo0(Object object) {
        return ((ReferencePatch) (Object) this).hasReferent(object);
    }
}
