package java.lang;

import dalvik.system.BaseDexClassLoader;
import java.io.InputStream;
import java.security.CodeSource;
import java.security.ProtectionDomain;
import java.security.cert.Certificate;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import jdk.internal.loader.NativeLibraries;
import minidvm.loader.BootResources;
import minidvm.loader.JarPackages;
import minidvm.overlay.Add;
import minidvm.overlay.Lazy;
import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/**
 * Makes a class loader cheap to create, and lets dex loaders report their packages. A <em>dex
 * loader</em> is any {@link BaseDexClassLoader}. It can load class files from jars as well as dex.
 *
 * <p>The JDK's constructor creates a module, a protection domain and several tables. Every start-up
 * creates a loader, and most programs never use those objects, so this patch creates each on first
 * use. The JDK's {@code trySetObjectField} sets a field only if it is still null, so threads that
 * race to create an object all end up using the same one.
 *
 * <p>The JDK's loaders define a {@code Package} when they load the first class of that package. The
 * VM loads the classes of a dex loader without running Java code, so this patch defines their
 * packages when a program asks for them.
 */
@Patch("java.lang.ClassLoader")
final class ClassLoaderPatch {
    @Shadow private String name;
    @Shadow private ClassLoader parent;
    @Shadow private Module unnamedModule;
    @Shadow private ConcurrentHashMap<String, Object> parallelLockMap;
    @Shadow private ConcurrentHashMap<String, Certificate[]> package2certs;
    @Shadow private ConcurrentHashMap<String, NamedPackage> packages;
    @Shadow private ProtectionDomain defaultDomain;
    @Shadow private NativeLibraries libraries;
    @Shadow Object assertionLock;

    /** Identifies the VM's own record of this loader. It is 0 until the VM creates that record. */
    @Add private long vmLoader;

    @Shadow private native boolean trySetObjectField(String name, Object value);
    @Shadow private static native String nameAndId(ClassLoader loader);

    @Original("definePackage") private native Package definePlainPackage(Class<?> member);

    @Original("getDefinedPackage") private native Package recordedPackage(String name);

    @Original("packages") private native Stream<Package> recordedPackages();

    /**
     * Replaces the JDK's static initialiser, which does two things that are not needed. It
     * registers the native methods, but minidvm finds those without being told. It also creates an
     * empty array of certificates, which {@link #noCertificates} now supplies.
     */
    @Replace("<clinit>")
    private static void initialize() {}

    @Replace
    private ClassLoaderPatch(Void unused, String name, ClassLoader parent) {
        this.name = name;
        this.parent = parent;
        assertionLock = this;
        // A parallel-capable loader has a lock for each class name. A loader's class can be
        // parallel-capable only if its superclasses are, so a subclass of BaseDexClassLoader never
        // is. Testing for a dex loader first avoids loading the JDK's registry of parallel-capable
        // loaders.
        if (!(self() instanceof BaseDexClassLoader) && self().isRegisteredAsParallelCapable()) {
            parallelLockMap = new ConcurrentHashMap<>();
            assertionLock = new Object();
        }
    }

    /** Returns {@code this} as a {@code ClassLoader}, which is what it is at run time. */
    @Add
    private ClassLoader self() {
        return (ClassLoader) (Object) this;
    }

    @Lazy("nameAndId")
    private String describe() {
        return nameAndId(self());
    }

    @Lazy("nocerts")
    private static Certificate[] noCertificates() {
        return new Certificate[0];
    }

    @Lazy("unnamedModule")
    private Module unnamedModule() {
        if (unnamedModule == null) {
            trySetObjectField("unnamedModule", new Module(self()));
        }
        return unnamedModule;
    }

    @Lazy("package2certs")
    private ConcurrentHashMap<String, Certificate[]> packageCertificates() {
        if (package2certs == null) {
            trySetObjectField("package2certs", new ConcurrentHashMap<>());
        }
        return package2certs;
    }

    @Lazy("packages")
    private ConcurrentHashMap<String, NamedPackage> packagesByName() {
        if (packages == null) {
            trySetObjectField("packages", new ConcurrentHashMap<>());
        }
        return packages;
    }

    @Lazy("defaultDomain")
    private ProtectionDomain defaultDomain() {
        if (defaultDomain == null) {
            CodeSource nowhere = new CodeSource(null, (Certificate[]) null);
            trySetObjectField("defaultDomain", new ProtectionDomain(nowhere, null, self(), null));
        }
        return defaultDomain;
    }

    @Lazy("libraries")
    private NativeLibraries libraries() {
        if (libraries == null) {
            trySetObjectField("libraries", NativeLibraries.jniNativeLibraries(self()));
        }
        return libraries;
    }

    /**
     * Defines the package of a class, using any attributes that the manifest of the class's jar
     * gives for that package.
     */
    @Replace
    Package definePackage(Class<?> member) {
        if (self() instanceof BaseDexClassLoader && !member.isArray()) {
            definePackageFromManifest(member);
        }
        return definePlainPackage(member);
    }

    /**
     * Looks up a package. If a dex loader has not defined it yet, the loader first defines the
     * packages of the class files that it has loaded.
     */
    @Replace
    public final Package getDefinedPackage(String name) {
        if (self() instanceof BaseDexClassLoader && recordedPackage(name) == null) {
            definePackagesOfClassFiles();
        }
        return recordedPackage(name);
    }

    @Replace
    Stream<Package> packages() {
        if (self() instanceof BaseDexClassLoader) {
            definePackagesOfClassFiles();
        }
        return recordedPackages();
    }

    /** Defines the package of each class that this loader has loaded from a class file. */
    @Add
    private void definePackagesOfClassFiles() {
        for (Class<?> member : JarPackages.loadedClassFiles(self())) {
            definePackage(member);
        }
    }

    /**
     * Defines the package of the class {@code member} from the manifest of the class's jar. Does
     * nothing if the package is already defined, or if the manifest says nothing about it.
     */
    @Add
    private void definePackageFromManifest(Class<?> member) {
        String packageName = member.getPackageName();
        if (packagesByName().get(packageName) instanceof Package) {
            return;
        }
        Map<String, String> attributes = JarPackages.attributes(member);
        if (attributes.isEmpty()) {
            return;
        }

        boolean isSealed = "true".equalsIgnoreCase(attributes.get("Sealed"));
        Package described = new Package(
                packageName,
                attributes.get("Specification-Title"),
                attributes.get("Specification-Version"),
                attributes.get("Specification-Vendor"),
                attributes.get("Implementation-Title"),
                attributes.get("Implementation-Version"),
                attributes.get("Implementation-Vendor"),
                isSealed ? JarPackages.jarOf(member) : null,
                self());
        packagesByName().putIfAbsent(packageName, described);
    }

    /**
     * Opens a resource. If it belongs to the embedded class library, it is opened directly, whereas
     * the JDK would first make a URL for it. The class library reads its own resources through this
     * method, and using a URL would load many more classes.
     */
    @Replace
    public static InputStream getSystemResourceAsStream(String name) {
        InputStream embedded = BootResources.open(name);
        return embedded != null ? embedded
                                : ClassLoader.getSystemClassLoader().getResourceAsStream(name);
    }
}
