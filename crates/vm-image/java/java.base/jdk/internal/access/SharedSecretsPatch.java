package jdk.internal.access;

import java.lang.ref.ReferenceAccess;
import java.lang.reflect.AccessibleObject;
import jdk.internal.misc.Unsafe;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/** The JDK's boot registers some secrets up front; here each is made on first use, and without method handles. */
@Patch("jdk.internal.access.SharedSecrets")
final class SharedSecretsPatch {
    @Shadow private static JavaLangReflectAccess javaLangReflectAccess;

    @Replace("<clinit>")
    private static void initialize() {}

    @Replace
    private static void ensureClassInitialized(Class<?> type) {
        Unsafe.getUnsafe().ensureClassInitialized(type);
    }

    @Replace
    public static JavaLangReflectAccess getJavaLangReflectAccess() {
        ensureClassInitialized(AccessibleObject.class);
        return javaLangReflectAccess;
    }

    @Replace
    public static JavaLangRefAccess getJavaLangRefAccess() {
        return new ReferenceAccess();
    }
}
