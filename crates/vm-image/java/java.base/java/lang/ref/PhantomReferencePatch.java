package java.lang.ref;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Implements {@code refersTo} in Java. The JDK uses a native method, because HotSpot's collectors
 * need a special barrier to read the referent. minidvm needs none: see {@link ReferencePatch}.
 */
@Patch("java.lang.ref.PhantomReference")
final class PhantomReferencePatch {
    @Replace
    private boolean refersTo0(Object object) {
        return ((ReferencePatch) (Object) this).hasReferent(object);
    }
}
