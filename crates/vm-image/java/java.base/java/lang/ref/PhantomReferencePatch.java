package java.lang.ref;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

@Patch("java.lang.ref.PhantomReference")
final class PhantomReferencePatch {
    @Replace
    private boolean refersTo0(Object object) {
        return ((ReferencePatch) (Object) this).hasReferent(object);
    }
}
