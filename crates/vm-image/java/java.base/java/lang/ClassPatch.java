package java.lang;

import dalvik.system.BaseDexClassLoader;
import java.security.ProtectionDomain;
import jdk.internal.loader.BootLoader;
import jdk.internal.reflect.ConstantPool;
import minidvm.loader.PathEntry;
import minidvm.overlay.Add;
import minidvm.overlay.Lazy;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/**
 * Implements in Java the parts of a {@code Class} object that HotSpot, the JDK's own VM, provides
 * natively.
 *
 * <p>HotSpot sets a class's module when it creates the class, and serves its protection domain,
 * constant pool and signers through native methods. minidvm sets only the loader and the component
 * type, which keeps class loading cheap. This patch computes the rest when it is asked for.
 */
@Patch("java.lang.Class")
final class ClassPatch {
    @Shadow private ClassLoader classLoader;
    @Shadow private Module module;

    /**
     * The protection domain. {@code defineClass} sets it, but a class that a
     * {@code BaseDexClassLoader} loaded gets it on first use.
     */
    @Add private transient ProtectionDomain domain;
    @Add private transient Object[] signers;

    /** The constants that this class's annotations refer to. See {@code ConstantPoolPatch}. */
    @Add private transient volatile ConstantPool annotationConstants;

    /** Returns the unnamed module of the class's loader, because there are no named modules. */
    @Lazy("module")
    private Module unnamedModule() {
        if (module == null) {
            module = classLoader == null ? BootLoader.getUnnamedModule()
                                         : classLoader.getUnnamedModule();
        }
        return module;
    }

    @Replace
    private ProtectionDomain getProtectionDomain0() {
        if (domain == null && classLoader instanceof BaseDexClassLoader) {
            domain = PathEntry.protectionDomain((Class<?>) (Object) this);
        }
        return domain;
    }

    @Replace
    ConstantPool getConstantPool() {
        if (annotationConstants == null) {
            synchronized (ConstantPool.class) {
                if (annotationConstants == null) {
                    annotationConstants = new ConstantPool();
                }
            }
        }
        return annotationConstants;
    }

    @Replace
    public Object[] getSigners() {
        return signers == null ? null : signers.clone();
    }

    @Replace
    void setSigners(Object[] signers) {
        this.signers = signers;
    }
}
