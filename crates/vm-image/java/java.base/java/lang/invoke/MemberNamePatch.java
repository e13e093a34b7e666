package java.lang.invoke;

import minidvm.overlay.Add;
import minidvm.overlay.Patch;

/**
 * Adds what the VM needs to resolve a {@code MemberName}, which is a method handle's reference to a
 * field or method. HotSpot injects hidden fields into the class for this purpose. minidvm declares
 * an ordinary field instead.
 */
@Patch("java.lang.invoke.MemberName")
final class MemberNamePatch {
    /** The resolved member: the offset of a field, or the VM's {@code MethodId} of a method. */
    @Add private int vmTarget;

    /**
     * Stands in as the resolved target of a signature-polymorphic method, which has no body.
     *
     * <p>The JDK normally compiles a lambda form, which is the program behind a method handle, to
     * bytecode that invokes such a method directly. This target is called only if a form is too
     * large to compile and the JDK tries to interpret it.
     */
    @Add
    private static void polymorphicTarget() {
        throw new InternalError(
                "this method handle is too large: its lambda form cannot be interpreted");
    }
}
