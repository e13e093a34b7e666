package jdk.internal.access;

import java.lang.ref.ReferenceAccess;
import jdk.internal.misc.Unsafe;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Creates the JDK's shared secrets on first use. These are the objects through which one package of
 * the JDK calls the private code of another.
 *
 * <p>Each such object is registered by the static initialiser of some class. The JDK relies on its
 * start-up to run some of those initialisers, and minidvm skips most of that start-up. The JDK runs
 * the other initialisers through a {@code MethodHandles.Lookup}, whose classes are slow to load.
 * This patch needs neither the JDK's start-up nor a lookup.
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
     * Creates the shared secret of {@code java.lang.reflect} directly. In the JDK, the static
     * initialiser of {@code AccessibleObject} creates it. Running that initialiser from here would
     * be circular: it needs {@code ReflectionFactory}, whose own initialisation is what calls this
     * method.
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
