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

/** The VM sets only a mirror's loader and component type. The rest is worked out here when it is asked for. */
@Patch("java.lang.Class")
final class ClassPatch {
    @Shadow private ClassLoader classLoader;
    @Shadow private Module module;
    /** Set by {@code defineClass}, or on first use for a class of a dex loader. */
    @Add private transient ProtectionDomain domain;
    @Add private transient Object[] signers;
    @Add private transient volatile ConstantPool annotationConstants;

    @Lazy("module")
    private Module unnamedModule() {
        if (module == null) {
            module = classLoader == null ? BootLoader.getUnnamedModule() : classLoader.getUnnamedModule();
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
