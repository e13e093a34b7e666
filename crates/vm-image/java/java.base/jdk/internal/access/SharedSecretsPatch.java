package jdk.internal.access;

import java.lang.ref.ReferenceAccess;
import jdk.internal.misc.Unsafe;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Creates the JDK's shared secrets on first use. These are the objects through which one package of
 * the JDK calls the private code of another.
 *
 * <p>The JDK registers some of them during its start-up, which minidvm skips, and initialises the
 * classes of others through method handles, which are slow to start. This patch needs neither.
 */
@Patch("jdk.internal.access.SharedSecrets")
final class SharedSecretsPatch {
    /** Replaces the JDK's static initialiser, which only creates a method handle lookup. */
    @Replace("<clinit>")
    private static void initialize() {}

    @Replace
    private static void ensureClassInitialized(Class<?> type) {
        Unsafe.getUnsafe().ensureClassInitialized(type);
    }

    /**
     * Creates the access object directly. The JDK leaves that to the initialiser of
     * {@code AccessibleObject}, but that needs {@code ReflectionFactory}, which is the caller here.
     */
    @Replace
    public static JavaLangReflectAccess getJavaLangReflectAccess()
            throws ReflectiveOperationException {
        Class<?> access = Class.forName("java.lang.reflect.ReflectAccess", true, null);
        return (JavaLangReflectAccess) Unsafe.getUnsafe().allocateInstance(access);
    }

    @Replace
    public static JavaLangRefAccess getJavaLangRefAccess() {
        return new ReferenceAccess();
    }
}
