package jdk.internal.access;

import java.lang.ref.ReferenceAccess;
import jdk.internal.misc.Unsafe;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/** The JDK's boot registers some secrets up front; here each is made on first use, and without method handles. */
@Patch("jdk.internal.access.SharedSecrets")
final class SharedSecretsPatch {
    @Replace("<clinit>")
    private static void initialize() {}

    @Replace
    private static void ensureClassInitialized(Class<?> type) {
        Unsafe.getUnsafe().ensureClassInitialized(type);
    }

    /** Not through {@code AccessibleObject}, whose initialiser needs the {@code ReflectionFactory} that is asking. */
    @Replace
    public static JavaLangReflectAccess getJavaLangReflectAccess() throws ReflectiveOperationException {
        Class<?> access = Class.forName("java.lang.reflect.ReflectAccess", true, null);
        return (JavaLangReflectAccess) Unsafe.getUnsafe().allocateInstance(access);
    }

    @Replace
    public static JavaLangRefAccess getJavaLangRefAccess() {
        return new ReferenceAccess();
    }
}
