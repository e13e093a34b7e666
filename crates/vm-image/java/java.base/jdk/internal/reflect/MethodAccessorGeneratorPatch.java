package jdk.internal.reflect;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Supplies the constructors that deserialisation uses, which allocate an instance of one class but
 * run only the constructor of a superclass.
 *
 * <p>The JDK generates bytecode for this and exempts it from verification. minidvm verifies all
 * generated code, so this patch uses a {@link SuperConstructorAccessor} instead.
 */
@Patch("jdk.internal.reflect.MethodAccessorGenerator")
final class MethodAccessorGeneratorPatch {
    @Replace
    public SerializationConstructorAccessorImpl generateSerializationConstructor(
            Class<?> type, Class<?>[] parameterTypes, Class<?>[] exceptions, int modifiers,
            Class<?> constructorOwner) {
        try {
            return new SuperConstructorAccessor(
                    type, constructorOwner.getDeclaredConstructor(parameterTypes));
        } catch (NoSuchMethodException error) {
            throw new InternalError(error);
        }
    }
}
