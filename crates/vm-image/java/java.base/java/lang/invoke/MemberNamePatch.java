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
    /**
     * The result of resolving the member. For a field, it is the field's offset in the object that
     * holds it. For a method, it is the VM's {@code MethodId}.
     */
    @Add private int vmTarget;

    /**
     * Throws an error. A {@code MemberName} for a signature-polymorphic method, such as
     * {@code invokeBasic}, resolves to this method, because the real one has no body.
     *
     * <p>A <em>lambda form</em> is the JDK's list of the steps that a method handle performs. The
     * JDK normally compiles it to bytecode, which invokes signature-polymorphic methods directly
     * and never gets here. This method is called only when the JDK falls back on interpreting a
     * lambda form because the form is too large to compile.
     */
    @Add
    private static void polymorphicTarget() {
        throw new InternalError(
                "this method handle is too large: its lambda form cannot be interpreted");
    }
}
