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
 * Makes a class loader cheap to create, and lets dex loaders report their packages.
 *
 * <p>The JDK's constructor creates a module, a protection domain and several tables. Every start-up
 * creates a loader, and most programs never use those objects, so this patch creates each on first
 * use. The JDK's {@code trySetObjectField} sets a field only if it is still null, which makes that
 * safe between threads.
 *
 * <p>The JDK's loaders define a {@code Package} when they load its first class. The VM loads the
 * classes of a dex loader without running Java code, so this patch defines their packages when a
 * program asks for them.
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
     * Replaces the JDK's static initialiser, which registers native methods that minidvm binds by
     * itself, and creates an empty array of certificates.
     */
    @Replace("<clinit>")
    private static void initialize() {}

    @Replace
    private ClassLoaderPatch(Void unused, String name, ClassLoader parent) {
        this.name = name;
        this.parent = parent;
        assertionLock = this;
        // A dex loader cannot be parallel-capable, because BaseDexClassLoader is not. Testing for
        // it first avoids loading the JDK's registry of such loaders.
        if (!(self() instanceof BaseDexClassLoader) && self().isRegisteredAsParallelCapable()) {
            parallelLockMap = new ConcurrentHashMap<>();
            assertionLock = new Object();
        }
    }

    /** Returns {@code this} with the type that it has once the patch is merged. */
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
     * Defines the package of a class, with the attributes from its jar's manifest if it has any.
     */
    @Replace
    Package definePackage(Class<?> member) {
        if (self() instanceof BaseDexClassLoader && !member.isArray()) {
            definePackageFromManifest(member);
        }
        return definePlainPackage(member);
    }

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
     * Defines the package of {@code member} if it is undefined and its jar's manifest describes it.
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
     * Opens a resource of the image directly, where the JDK would first make a URL for it. The
     * class library reads its own resources through this method, and URLs need many more classes.
     */
    @Replace
    public static InputStream getSystemResourceAsStream(String name) {
        InputStream embedded = BootResources.open(name);
        return embedded != null ? embedded
                                : ClassLoader.getSystemClassLoader().getResourceAsStream(name);
    }
}
