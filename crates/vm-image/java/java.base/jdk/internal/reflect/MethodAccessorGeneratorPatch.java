package jdk.internal.reflect;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

@Patch("jdk.internal.reflect.MethodAccessorGenerator")
final class MethodAccessorGeneratorPatch {
    @Replace
    public SerializationConstructorAccessorImpl generateSerializationConstructor(
            Class<?> type, Class<?>[] parameterTypes, Class<?>[] exceptions, int modifiers, Class<?> constructorOwner) {
        try {
            return new SuperConstructorAccessor(type, constructorOwner.getDeclaredConstructor(parameterTypes));
        } catch (NoSuchMethodException e) {
            throw new InternalError(e);
        }
    }
}
