package java.lang.invoke;

import minidvm.overlay.Add;
import minidvm.overlay.Patch;

@Patch("java.lang.invoke.MemberName")
final class MemberNamePatch {
    /** Once resolved: a field's offset, or the VM's word for a method. */
    @Add private int vmTarget;

    /**
     * The target of a signature-polymorphic member. A lambda form that is compiled names such a member in an instruction
     * and never calls its target; only one that is too large to compile would.
     */
    @Add
    private static void polymorphicTarget() {
        throw new InternalError("this method handle is too large: its lambda form cannot be interpreted");
    }
}
